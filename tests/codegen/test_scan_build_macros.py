"""A macro that the build may set is unknown, not off."""

import itertools
import random
import re
import shutil
import subprocess

import pytest

from tests.codegen.scan_support import check, scan

BOTH_ARMS = "#if {}\nGONE(); // {}\n#else\nGONE(); // {}\n#endif\n"


@pytest.mark.parametrize(
    ("name", "text", "condition"),
    [
        ("base.h", "#ifndef USE_DNN\n#define USE_DNN 0\n#endif", "USE_DNN"),
        ("base.h", "#if !defined(USE_DNN)\n#define USE_DNN 1\n#endif", "USE_DNN == 1"),
        ("base.h", "#ifndef ON\n#define ON() 0\n#endif", "ON()"),
        ("base.h", "#ifdef CPU_ONLY\n#define ON() 0\n#endif", "ON()"),
        ("base.h", "#ifndef A\n#define A 0\n#endif\n#ifndef B\n#define B A\n#endif", "B"),
        ("base.h", "#ifndef A\n#define A 0\n#define B 0\n#else\n#define B 1\n#endif", "B"),
        ("base.h", "#ifndef A\n#define A 0\n#endif\n#if A\n#define B\n#endif", "defined B"),
        ("config.h.in", "#define ENABLED() @ENABLED@", "ENABLED()"),
        ("config.h.in", "#define AT_CUDNN_ENABLED() @AT_CUDNN_ENABLED@", "!AT_CUDNN_ENABLED()"),
        ("config.h.in", "#if @DNN@\n#define ON 1\n#else\n#define ON 0\n#endif", "ON"),
        ("config.h.tpl", "#define ON %{on}", "ON"),
        ("config.h.j2", "#define ON {{ on }}", "ON"),
    ],
)
def test_either_arm_may_be_built(tmp_path, name, text, condition):
    source = BOTH_ARMS.format(condition, "BREAKS", "BREAKS")
    check(tmp_path / "apart", {name: text, "a.c": source})
    check(tmp_path / "together", {name: f"{text}\n{source}"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.h.in", "#undef ON"),
        ("config.hin", "#undef ON"),
        ("config.h.cmake", "#cmakedefine ON 1"),
        ("config.h.cmake.in", "#cmakedefine01 ON"),
        ("config.in.h", "#define ON ${ON}"),
        ("config.h.meson", "#mesondefine ON"),
    ],
)
def test_a_template_outweighs_what_one_build_made_of_it(tmp_path, name, text):
    source = BOTH_ARMS.format("ON", "BREAKS", "BREAKS")
    check(tmp_path, {name: text, "build/config.h": "#define ON 0", "a.c": source})


@pytest.mark.parametrize(
    ("text", "condition", "then", "otherwise"),
    [
        ("#define ON 0", "ON", "", "BREAKS"),
        ("#ifndef ON\n#define ON 0\n#endif", "defined ON", "BREAKS", ""),
        ("#ifndef ON\n#define ON 0\n#endif", "ON && CUDNN_MAJOR < 9", "", "BREAKS"),
        ("#ifndef OLD\n#define OLD (CUDNN_MAJOR < 9)\n#endif", "OLD", "", "BREAKS"),
        ("#define V CUDNN_MAJOR\n#ifndef OLD\n#define OLD V < 9\n#endif", "OLD", "", "BREAKS"),
        ("#ifndef LT\n#define LT(a, b) a < b\n#endif", "LT(CUDNN_MAJOR, 9)", "", "BREAKS"),
        ("#ifndef TOP\n#define TOP 9\n#endif", "CUDNN_MAJOR < TOP", "GUARDED", "GUARDED"),
        ("#define FOUND @CUDNN_FOUND_VERSION@", "FOUND < 9000", "GUARDED", "GUARDED"),
    ],
)
def test_what_is_known_stays_known(tmp_path, text, condition, then, otherwise):
    source = '#include "config.h"\n' + BOTH_ARMS.format(condition, then, otherwise)
    check(tmp_path, {"config.h.in": text, "a.c": source})


def test_the_command_line_settles_a_default(tmp_path):
    source = "#ifndef ON\n#define ON 1\n#endif\n" + BOTH_ARMS.format("ON", "", "BREAKS")
    check(tmp_path, {"a.c": source}, defines=["ON=0"])


def test_a_switch_does_not_hide_a_refusal(tmp_path):
    source = """
    #ifndef ON
    #define ON 1
    #endif
    #if ON
    #if CUDNN_MAJOR > 8
    #error too new // BREAKS
    #endif
    #endif
    #if ON && CUDNN_MAJOR > 8
    #error too new for the default build // BREAKS
    #endif
    """
    check(tmp_path, {"a.c": source})


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("seed", range(4))
def test_the_findings_are_what_gcc_keeps_in_some_build(tmp_path, seed):
    rng = random.Random(seed)
    header = "".join(
        f"#ifndef {name}\n#define {name} {rng.choice(['0', '1', *'ABC'[:index]])}\n#endif\n"
        for index, name in enumerate("ABC")
    )
    lines = ['#include "base.h"']
    for _ in range(60):
        terms = [f"{rng.choice(['', '!'])}{name}" for name in rng.sample("ABC", 2)]
        terms += [rng.choice(["CUDNN_MAJOR < 9", "CUDNN_MAJOR > 7", "defined A", "!defined B"])]
        rng.shuffle(terms)
        first, second = rng.choices(["&&", "||"], k=2)
        lines += [f"#if {terms[0]} {first} {terms[1]} {second} {terms[2]}"]
        lines += ["GONE(__LINE__)", "#else", "GONE(__LINE__)", "#endif"]
    result = scan(tmp_path, {"base.h": header, "a.c": "\n".join([*lines, ""])})
    kept = set()
    for values in itertools.product("01", repeat=3):
        defines = [f"-D{name}={value}" for name, value in zip("ABC", values, strict=True)]
        command = ["gcc", "-E", "-P", "-DCUDNN_MAJOR=9", *defines, "a.c"]
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
        kept |= set(map(int, re.findall(r"\((\d+)\)", output)))
    assert {each.line for each in result.findings} == kept


@pytest.mark.parametrize("name", ["a.hip", "a.txx", "a.cu.tpl", "a.pyx.in"])
def test_more_suffixes(tmp_path, name):
    check(tmp_path, {name: "GONE(h) // BREAKS"})
