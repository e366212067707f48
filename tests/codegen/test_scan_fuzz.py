"""No text stops a scan, or gives a finding on a line that does not have its symbol."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.codegen.scan_support import GONE, scan

SUFFIXES = ["h", "go", "rs", "jl", "pyx", "py"]
PIECES = [
    *"\n\n\n \t\"'`\\()[]{}:;,.=<>!&|?#@$*/-01é²\0",
    *("/*", "*/", "//", "#=", "=#", '"""', 'R"(', 'r#"', 'f"{', "\\\n", "\n    ", "&&", "??"),
    *("\n#if ", "\n#ifdef ", "\n#ifndef ", "\n#elif ", "\n#else", "\n#endif", "\n#error "),
    *("\n#define ", "\n#undef ", "defined", " A", " F(", " not ", "9000", " / 1000", "1 / 0"),
    *("\nif ", "\nelif ", "\nelse", "\nIF ", "\ntry:", "\nexcept AttributeError", " return"),
    *("typedef ", "enum ", "fn ", "def ", "C.", "hasattr(lib, ", "dlsym(", '\nimport "C"\n'),
    *('#[cfg(feature = "cudnn8")]', "\nfrom cudnn_bindings.v8 import ", "cudnn-gen: ignore"),
    *(" CUDNN_VERSION ", "cudnnGetVersion()", f" {GONE} ", f" {GONE} ", f'"{GONE}"'),
]


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=5, max_size=60).map("".join))
def test_any_text(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp() / "scan-fuzz"
    result = scan(folder, {f"a.{suffix}": text.encode() for suffix in SUFFIXES} | {"b.c": ""})
    lines = text.split("\n")
    for each in result.findings:
        assert 1 <= each.line <= len(lines)
        assert each.symbol != GONE or GONE in lines[each.line - 1]
        assert not (each.breaking and each.guarded)


def chain(template, count):
    return "".join(template.format(this=index, next=index + 1) for index in range(count))


@pytest.mark.parametrize(
    ("start", "is_guarded"),
    [
        pytest.param("#if X\n" * 5000, False, id="deep nesting"),
        pytest.param("#if 0\n" + "#elif X\n" * 5000, False, id="many arms"),
        pytest.param("#endif\n#else\n#elif\n#if\n", False, id="stray directives"),
        pytest.param("#define A B\n#define B A\n#if A + CUDNN_MAJOR\n", False, id="macro loop"),
        pytest.param(f"#if {'(' * 1500}CUDNN_MAJOR{')' * 1500}\n", True, id="deep brackets"),
        pytest.param(f"#if CUDNN_MAJOR > {'9' * 5000}\n", True, id="long number"),
        pytest.param("#if CUDNN_MAJOR << 99999999999\n", True, id="wide shift"),
        pytest.param(
            chain("#define M{this} M{next} + M{next}\n", 80) + "#if CUDNN_MAJOR > M0\n",
            True,
            id="macro bomb",
        ),
        pytest.param(
            "#define M0 CUDNN_MAJOR\n"
            + chain("#if M{this}\n#define M{next} 1\n#endif\n", 2000)
            + "#if M2000\n",
            True,
            id="long chain of guards",
        ),
    ],
)
def test_extremes(tmp_path, start, is_guarded):
    (finding,) = scan(tmp_path, {"a.h": f"{start}GONE();"}).findings
    assert (finding.guarded, finding.breaking) == (is_guarded, not is_guarded)
