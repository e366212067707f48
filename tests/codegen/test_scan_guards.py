"""Preprocessor guards: examples, and random conditions against `gcc -E`."""

import random
import re
import shutil
import subprocess

import pytest

from tests.codegen.scan_support import GONE, check, scan

HELPERS = """
#ifndef HELPERS_H
#define HELPERS_H
#if WITH_GPU_SUPPORT
#include <cudnn.h>
#define AT_LEAST(major, minor) \\
    (CUDNN_MAJOR > major || (CUDNN_MAJOR == major && CUDNN_MINOR >= minor))
#if AT_LEAST(9, 0)
#define NEW_RNN
#define LEVEL 2
#else
#define OLD_RNN
#endif
#ifndef LEVEL
#define LEVEL 1
#endif
#endif
#endif
"""


@pytest.mark.parametrize(
    ("condition", "then", "otherwise"),
    [
        ("if CUDNN_VERSION < 9000", "", "BREAKS"),
        ("if 0", "", "BREAKS"),
        ("if AT_LEAST(9, 1)", "BREAKS", ""),
        ("if !AT_LEAST(8, 0) /* why */", "", "BREAKS"),
        ("ifdef OLD_RNN", "", "BREAKS"),
        ("ifndef NEW_RNN", "", "BREAKS"),
        ("if LEVEL < 2", "", "BREAKS"),
        ("ifdef CUDNN_STATUS_SUCCESS", "", "BREAKS"),
        ("ifdef USE_CUDNN", "BREAKS", "BREAKS"),
        ("ifndef HELPERS_H", "BREAKS", "BREAKS"),
        ("if CUDA_VERSION >= 11000 && __has_include(<x.h>)", "BREAKS", "BREAKS"),
        ("if defined(FAST) && CUDNN_MAJOR < 9", "", "BREAKS"),
        ("if defined(FAST) && CUDNN_MAJOR >= 7", "BREAKS", "GUARDED"),
        ("if defined(FAST) || CUDNN_MAJOR < 9", "GUARDED", "BREAKS"),
        ("if CUDNN_VERSION < SOME_LIMIT", "GUARDED", "GUARDED"),
        ("if CUDNN_BEFORE(9, 0)", "GUARDED", "GUARDED"),
        ("ifdef HAVE_CUDNN_V8", "GUARDED", "GUARDED"),
        ("if CUDNN_MAJOR == 8 or CUDNN_MAJOR == 9", "BREAKS", ""),
        ("if CUDNN_MAJOR not_eq 7 and not CUDNN_MAJOR == 1", "", "BREAKS"),
        ("if CUDNN_VERSION < ", "GUARDED", "GUARDED"),
    ],
)
def test_both_arms(tmp_path, condition, then, otherwise):
    source = f"#{condition}\nGONE(); // {then}\n#else\nGONE(); // {otherwise}\n#endif\n"
    check(tmp_path, {"include/helpers.h": HELPERS, "a.c": source})


def test_defines_decide_and_override(tmp_path):
    source = """
    #ifndef LEGACY
    #define LEGACY 1
    #endif
    #if LEGACY || CUDNN_VERSION < LIMIT
    GONE();
    #elif FLAG && BEFORE(10)
    GONE(); // BREAKS
    #else
    GONE();
    #endif
    """
    defines = ["LEGACY=0", "LIMIT=9000", "FLAG", "BEFORE(x)=CUDNN_MAJOR<x"]
    check(tmp_path, {"a.c": source}, defines=defines)


def test_a_files_own_macros_count_in_order(tmp_path):
    source = """
    #ifdef LATER
    GONE(); // BREAKS
    #endif
    #define LATER
    #ifndef LATER
    GONE();
    #endif
    #undef LATER
    #ifdef LATER
    GONE();
    #endif
    #if PRIVATE
    GONE(); // BREAKS
    #endif
    """
    check(tmp_path, {"a.c": source, "b.c": "#define PRIVATE 0 // cudnn"})


def test_headers_that_disagree_leave_a_doubt(tmp_path):
    files = {
        "x/v.h": "#define OLD(a) (CUDNN_MAJOR < a)\n#define LIMIT 9",
        "y/v.h": "#define OLD(b) (b > CUDNN_MAJOR)\n#define LIMIT 10",
        "a.c": "#if OLD(9)\nGONE();\n#elif OLD(LIMIT)\nGONE(); // GUARDED\n#endif",
    }
    check(tmp_path, files)


def test_a_helper_that_assumes_major_x_1000_is_taken_at_its_word(tmp_path):
    files = {
        "v.hpp": "#define MIN(a, b) (CUDNN_VERSION >= (a * 1000 + b * 100)) // WARNS",
        "a.cpp": "#if MIN(9, 5)\nGONE(); // BREAKS\n#endif",
    }
    check(tmp_path, files, "9.1")


def random_condition(rng, depth):
    if not depth:
        return rng.choice(
            [
                *("CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_VERSION", "A", "B", "defined(A)", "SUM"),
                *("0", "1", "9", "8u", "010", "0x10", "90100L", "-1", "PICKED", "defined NEW"),
                f"(CUDNN_MAJOR >= {rng.randint(8, 10)})",
            ]
        )
    a, b, c = (random_condition(rng, rng.randrange(depth)) for _ in range(3))
    mark = rng.choice(["&&", "||"] * 4 + "< <= > >= == != + - * & | ^".split())  # noqa: SIM905
    x, y = (each.replace("defined", "!") for each in (a, b))  # C forbids it in an argument
    return rng.choice(
        [f"{a} {mark} {b}", f"({a} {mark} {b})"] * 3
        + [f"!({a})", f"~ {a}", f"({a} ? {b} : {c})", f"TWICE({x})", f"OVER({x}, {y})"]
        + [f"({a}) / 3", f"({a}) % -7", f"(({a}) >> 2)", f"(({a}) << 3)"]
    )


def random_block(rng, depth):
    lines = [f"#if {random_condition(rng, 3)}"]
    arms = [f"#elif {random_condition(rng, 3)}" for _ in range(rng.randrange(3))]
    for arm in [*arms, "#else", "#endif"]:
        lines += ["cudnnSetRNNDescriptor_v5(__LINE__)"]  # removed in 8
        lines += random_block(rng, depth - 1) if depth and rng.random() < 0.4 else []
        lines.append(arm)
    return lines


MACROS = """
#define SUM CUDNN_MINOR + 1
#define TWICE(x) x * 2
#define OVER(x, y) ((x) > TWICE(y))
#if CUDNN_MAJOR >= 9
#define NEW 1
#define PICKED 3
#else
#define PICKED 0
#endif
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize(
    ("seed", "release", "number"),
    [(1, "8.0.5", 8005), (2, "8.9.7", 8907), (3, "9.1.0", 90100), (4, "9.19.0", 91900)],
)
def test_live_lines_are_those_that_gcc_keeps(tmp_path, seed, release, number):
    rng = random.Random(seed)
    lines = [line for _ in range(100) for line in random_block(rng, 2)]
    files = {"macros.h": MACROS, "a.c": "\n".join(['#include "macros.h"', *lines, ""])}
    major, minor, _ = release.split(".")
    version = [f"CUDNN_MAJOR={major}", f"CUDNN_MINOR={minor}", f"CUDNN_VERSION={number}"]

    def found(defines):
        result = scan(tmp_path, files, release, defines=defines)
        return [each for each in result.findings if each.rule == "function-removed"]

    def kept(defines):
        command = ["gcc", "-E", "-P", "-w", *(f"-D{each}" for each in version + defines), "a.c"]
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
        return set(map(int, re.findall(r"_v5\((\d+)\)", output)))

    possible = {each.line for each in found([])}
    for defines in (["A=0", "B=1"], ["A=9", "B=0"], ["A=-2", "B=90100"]):
        exact = found(defines)
        assert {each.line for each in exact} == kept(defines)
        assert all(each.breaking for each in exact)
        assert kept(defines) <= possible
    assert kept([]) <= possible
    assert len(possible) < 0.7 * sum("_v5" in line for line in lines)


def test_an_error_directive_refuses_a_release(tmp_path):
    source = f"""
    #if CUDNN_MAJOR != 8
    #error {GONE} needs cuDNN 8 // BREAKS
    #endif
    #if CUDNN_MAJOR >= 8 && defined(ODD)
    #error an unrelated mistake
    #endif
    """
    result = check(tmp_path, {"a.h": source})
    assert [tuple(map(str, run)) for run in result.supported] == [("8.0.5", "8.9.7")]


def test_a_static_assertion_refuses_a_release(tmp_path):
    source = """
    static_assert(CUDNN_MAJOR == 8, "needs cuDNN 8"); // BREAKS
    _Static_assert((CUDNN_VERSION >= 7000) and (CUDNN_VERSION < 9000)); // BREAKS
    static_assert(CUDNN_MAJOR >= 7 && sizeof(int) == 4, "");
    static_assert(CUDNN_MAJOR > 7 && CUDNN_DATA_HALF == 2, "an enumerator is not 0");
    #define AT_LEAST(wanted) static_assert(CUDNN_VERSION >= wanted, "")
    #if CUDNN_MAJOR < 9
    static_assert(CUDNN_MAJOR == 8, "");
    #endif
    """
    result = check(tmp_path, {"a.cc": source})
    assert [tuple(map(str, run)) for run in result.supported] == [("8.0.5", "8.9.7")]
