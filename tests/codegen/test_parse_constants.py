"""Random constant expressions, against gcc."""

import random
import shutil
import subprocess

import pytest

from cudnn_codegen._parse import parse_header

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

PRELUDE = """
#include <stddef.h>
#include <stdint.h>
#define CUDNN_MAJOR 9
#define CUDNN_MINOR 0
#define CUDNN_PATCHLEVEL 0
typedef enum { ZERO, SEVEN = 7 } plain_t;
typedef enum { MINUS = -3 } signed_t;
typedef unsigned short alias_t;
"""
INTEGER_TYPES = (
    *("char", "unsigned char", "short", "int", "unsigned", "long", "unsigned long long", "_Bool"),
    *("int8_t", "uint32_t", "int64_t", "size_t", "plain_t", "signed_t", "alias_t"),
)
EDGES = (0, 1, 2, 3, 255, 1000, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1)
OPERATORS = ("+", "-", "*", "&", "|", "^", "<", ">=", "==", "!=", "&&", "||")


def integer(rng, depth, *, condition=False):
    """An expression that never divides by zero or shifts too far, so it always has a value."""
    if depth == 0:
        if not condition and rng.random() < 0.2:
            return rng.choice(["SEVEN", "MINUS", "'a'", r"'\n'", r"'\xff'", "sizeof(alias_t)"])
        digits = rng.choice(["{}", "0x{:X}", "0{:o}"]).format(rng.choice(EDGES))
        return digits + rng.choice(["", "", "", "U", "L", "ul", "LL", "ULL"])
    a, b, c = (integer(rng, rng.randrange(depth), condition=condition) for _ in range(3))
    forms = [
        f"({a} {rng.choice(OPERATORS)} {b} {rng.choice(OPERATORS)} {c})",
        f"({rng.choice('-~!+')} {a})",
        f"({a} {rng.choice('/%')} {rng.choice(['7', '-3', '5U', '-9L'])})",
        f"({a} {rng.choice(['<<', '>>'])} {rng.randrange(32)}{rng.choice(['', 'UL'])})",
        f"({a} ? {b} : {c})",
        f"(1 ? {a} : {b} / 0)",
    ]
    if not condition:
        forms.append(f"(({rng.choice(INTEGER_TYPES)}){a})")
    return rng.choice(forms)


def real(rng, depth):
    if depth == 0:
        return rng.choice(["1e-5", "0.1", ".5", "3.", "2.5E+3", "0x1.8p1"]) + rng.choice(["", "f"])
    a, b = real(rng, depth - 1), rng.choice([real(rng, 0), integer(rng, 1)])
    return rng.choice(
        [
            f"({a} {rng.choice('+-')} {b})",
            f"({a} * {real(rng, 0)} / {real(rng, 0)})",
            f"(({rng.choice(['float', 'double'])}){b})",
            f"({b} ? -{a} : 1)",
            f"({a} + (int)-{real(rng, 0)})",
        ]
    )


def gcc(folder, *arguments):
    command = ["gcc", "-w", "-fwrapv", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("seed", range(3))
def test_macros_have_the_values_that_gcc_gives(tmp_path, seed):
    rng = random.Random(seed)
    expressions = {f"I{n}": integer(rng, 3) for n in range(300)}
    expressions |= {f"R{n}": real(rng, rng.randrange(4)) for n in range(100)}
    defines = "".join(f"#define {name} {text}\n" for name, text in expressions.items())
    (tmp_path / "cudnn.h").write_text(PRELUDE + defines)
    prints = "".join(
        f'printf({name} < 0 ? "%lld\\n" : "%llu\\n", (long long){name});'
        if name[0] == "I"
        else f'printf("%a\\n", (double){name});'
        for name in expressions
    )
    source = f'#include <stdio.h>\n#include "cudnn.h"\nint main(void) {{ {prints} }}'
    (tmp_path / "main.c").write_text(source)
    gcc(tmp_path, "main.c", "-o", "main")
    printed = subprocess.check_output([tmp_path / "main"], text=True).split()

    ours = {macro.name: macro.value for macro in parse_header(tmp_path / "cudnn.h").macros}
    for (name, text), line in zip(expressions.items(), printed, strict=True):
        expected = int(line) if name[0] == "I" else float.fromhex(line)
        assert (ours[name], type(ours[name])) == (expected, type(expected)), text


def test_conditions_take_the_branches_that_gcc_takes(tmp_path):
    rng = random.Random(0)
    conditions = [
        f"{integer(rng, 3, condition=True)} > {integer(rng, 1, condition=True)}" for _ in range(400)
    ]
    blocks = "".join(
        f"#if {text}\n#define TAKEN_{n} 1\n#endif\n" for n, text in enumerate(conditions)
    )
    (tmp_path / "cudnn.h").write_text(PRELUDE + blocks)
    expected = {word for word in gcc(tmp_path, "-E", "-dM", "cudnn.h").split() if "TAKEN" in word}
    ours = {m.name for m in parse_header(tmp_path / "cudnn.h").macros if "TAKEN" in m.name}
    assert 100 < len(expected) < 300
    assert [conditions[int(name[6:])] for name in ours ^ expected] == []
