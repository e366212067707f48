"""Each rule on a small invented header. A C++ compiler says whether source really breaks."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudnn_codegen._diff import compare
from cudnn_codegen._diff.formats import as_markdown, as_text
from cudnn_codegen._load import load_api
from tests.codegen.generator_support import run, tiny_header

PRELUDE = """
#include <stddef.h>
#include <stdint.h>
typedef enum { CUDNN_RED } cudnnColour_t;
typedef enum { CUDNN_ROUND } cudnnShape_t;
"""
F, S, E = "cudnnStatus_t cudnnF", "typedef struct", "typedef enum"
SIGNATURE, LAYOUT = "function-signature-changed", "struct-layout-changed"
TAG_GONE = "tag-removed source"

# Old, new, a use that compiles with the old, and each rule with whom it breaks.
CASES = [
    (f"{F}(int a);", "", "cudnnF(1)", "function-removed binary source python"),
    (f"{F}(int a);", f"{F}(int b);", "cudnnF(1)", "function-parameter-renamed"),
    (f"{F}(int a);", f"{F}(int32_t a);", "cudnnF(1)", "function-respelled"),
    (f"{F}(int a);", f"{F}(const int a);", "cudnnF(1)", "function-respelled"),
    (f"{F}(int *a);", f"{F}(const int a[]);", "cudnnF((int *)0)", "function-respelled"),
    (f"{F}(const int *a);", f"{F}(int *a);", "cudnnF((const int *)0)", f"{SIGNATURE} source"),
    (f"{F}(int **a);", f"{F}(const int **a);", "cudnnF((int **)0)", f"{SIGNATURE} source"),
    (f"{F}(int *a);", f"{F}(void *a);", "cudnnF((int *)0)", "function-respelled"),
    (f"{F}(void *a);", f"{F}(int *a);", "cudnnF((void *)0)", f"{SIGNATURE} source"),
    (f"{F}(int a);", f"{F}(int64_t a);", "cudnnF(1)", f"{SIGNATURE} binary python"),
    (f"{F}(float a);", f"{F}(double a);", "cudnnF(1.f)", f"{SIGNATURE} binary python"),
    (f"{F}(int *a);", f"{F}(size_t *a);", "cudnnF((int *)0)", f"{SIGNATURE} binary source"),
    (f"{F}(int a);", f"{F}(int a, int b);", "cudnnF(1)", f"{SIGNATURE} binary source python"),
    (f"{F}(int a);", f"{F}(cudnnShape_t a);", "cudnnF(1)", f"{SIGNATURE} source python"),
    (
        f"{F}(cudnnColour_t a);",
        f"{F}(cudnnShape_t a);",
        "cudnnF(CUDNN_RED)",
        f"{SIGNATURE} binary source python",
    ),
    (
        f"{F}(int a, cudnnShape_t b);",
        f"{F}(cudnnShape_t b, int a);",
        "cudnnF(1, CUDNN_ROUND)",
        f"{SIGNATURE} binary source python",
    ),
    ("char *cudnnF(void);", "const char *cudnnF(void);", "*cudnnF() = 0", f"{SIGNATURE} source"),
    (
        "int cudnnF(void);",
        "void cudnnF(void);",
        "cudnnF() + 1",
        f"{SIGNATURE} binary source python",
    ),
    (f"{F}(void);", f"CUDNN_DEPRECATED {F}(void);", "cudnnF()", "function-deprecated"),
    (f"CUDNN_DEPRECATED {F}(void);", f"{F}(void);", "cudnnF()", "function-undeprecated"),
    (f"{S} {{ int a; }} T;", f"{S} tag {{ int a; }} T;", "T().a", "struct-tag-changed, tag-added"),
    (
        f"{S} g {{ int a; }} T;",
        f"{S} {{ int a; }} T;",
        "g().a",
        f"{TAG_GONE}, struct-tag-changed source",
    ),
    ("struct g { int a; };", f"{S} g {{ int a; }} T;", "g().a", "struct-added"),
    (
        f"{S} g {{ int a; }} T;",
        "struct g { long a; };",
        "T()",
        f"struct-removed source, {LAYOUT} binary",
    ),
    (
        f"{S} cudnnA *T;",
        f"{S} cudnnB *T;",
        "(cudnnA *)0",
        f"{TAG_GONE}, typedef-type-changed source, tag-added",
    ),
    (f"{S} {{ int a; }} T;", f"{S} {{ int32_t a; }} T;", "T().a", "struct-respelled"),
    (f"{S} {{ int a; }} T;", f"{S} {{ int b; }} T;", "T().a", "struct-field-renamed source"),
    (f"{S} {{ int a; }} T;", f"{S} {{ int a, b; }} T;", "T().a", f"{LAYOUT} binary python"),
    (f"{S} {{ int a[2]; }} T;", f"{S} {{ int a[3]; }} T;", "T().a[0]", f"{LAYOUT} binary python"),
    (f"{S} {{ int a, b; }} T;", f"{S} {{ int b, a; }} T;", "T().a", f"{LAYOUT} binary python"),
    (f"{S} {{ int a, b; }} T;", f"{S} {{ int a; }} T;", "T().b", f"{LAYOUT} binary source python"),
    (
        f"{S} {{ int a; }} T; {S} {{ T t; }} U;",
        f"{S} {{ long a; }} T; {S} {{ T t; }} U;",
        "U().t.a",
        f"{LAYOUT} binary python, {LAYOUT} binary python",
    ),
    ("typedef int T;", "typedef int32_t T;", "T()", "typedef-respelled"),
    ("typedef int T;", "typedef int64_t T;", "T()", "typedef-type-changed binary python"),
    (
        "typedef void (*T)(int a);",
        "typedef void (*T)(int b);",
        "T{(void (*)(int))0}",
        "typedef-respelled",
    ),
    (
        "typedef void (*T)(int a);",
        "typedef void (*T)(long a);",
        "T{(void (*)(int))0}",
        "typedef-type-changed binary source python",
    ),
    ("typedef void *T;", "typedef struct s *T;", "T{(void *)0}", "typedef-type-changed source"),
    (f"{E} {{ A }} T;", f"{E} {{ A = 1 }} T;", "A", "enumerator-value-changed binary python"),
    (f"{E} {{ A, B }} T;", f"{E} {{ A }} T;", "B", "enumerator-removed binary source python"),
    (
        f"{E} {{ A }} T;",
        f"{E} {{ B }} T;",
        "A",
        "enumerator-removed source python, enumerator-added",
    ),
    (f"{E} g {{ A }} T;", f"{E} {{ A }} T;", "g()", f"{TAG_GONE}, enum-tag-changed source"),
    (
        f"{E} {{ A, T_COUNT }} T;",
        f"{E} {{ A, B, T_COUNT }} T;",
        "T_COUNT",
        "enumerator-count-changed, enumerator-added",
    ),
    (
        f"{E} {{ A, VECTOR_COUNT = 904 }} T;",
        f"{E} {{ A, VECTOR_COUNT = 905 }} T;",
        "VECTOR_COUNT",
        "enumerator-value-changed binary python",
    ),
    (
        f"{E} {{ A, B = 5 }} T; {E} {{ C }} U;",
        f"{E} {{ A }} T; {E} {{ C, B = 5 }} U;",
        "T{B}",
        "enumerator-moved source",
    ),
    ("#define CUDNN_N 1", "#define CUDNN_N (2 - 1)", "CUDNN_N", ""),
    ("#define CUDNN_N 1", "#define CUDNN_N 2", "CUDNN_N", "macro-value-changed binary python"),
    ("#define CUDNN_N 1", "", "CUDNN_N", "macro-removed source"),
    ("#define CUDNN_N 1", "enum { CUDNN_N = 1 };", "CUDNN_N", "symbol-kind-changed"),
    (
        "#define CUDNN_M(a) a",
        "#define CUDNN_M(a, b) a",
        "CUDNN_M(1)",
        "macro-parameters-changed source",
    ),
]


def headers(folder, old, new):
    empty = "#define CUDNN_DEPRECATED\n"
    texts = {"old": old, "new": new}
    return [tiny_header(folder / name, f"{empty}{PRELUDE}{text}\n") for name, text in texts.items()]


@pytest.mark.parametrize(("old", "new", "use", "expected"), CASES)
def test_rule(old, new, use, expected, tmp_path):
    done = run("diff", *headers(tmp_path, old, new), "--format", "json")
    found = json.loads(done.out)["changes"]
    assert ", ".join(" ".join([each["rule"], *each["breaks"]]) for each in found) == expected


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize(("old", "new", "use", "expected"), CASES)
def test_the_compiler_agrees_on_what_breaks_source(old, new, use, expected, tmp_path):
    def compiles(header):
        program = f'#include "{header}"\nvoid f() {{ (void)({use}); }}\n'
        command = ["g++", "-fsyntax-only", "-x", "c++", "-"]
        return not subprocess.run(command, input=program, text=True, capture_output=True).returncode

    assert list(map(compiles, headers(tmp_path, old, new))) == [True, "source" not in expected]


ODD = [
    *("typedef struct s T;", "typedef struct s *T;", "typedef int T[3];", "int T(int a, ...);"),
    *("int T(int, int);", "int T(void (*f)(int));", "struct T { int a; };", "enum T { A };"),
    *("typedef union { int a; float b; } T;", "typedef struct { int a : 3; int : 2; } T;"),
    *("typedef struct { union { int a; float b; }; } T;", "#define T 1.5", '#define T "<"'),
]
DECLARATIONS = st.sampled_from(sorted({*ODD, *(text for case in CASES for text in case[:2])}))


@settings(max_examples=80, derandomize=True, deadline=None)
@given(DECLARATIONS, DECLARATIONS)
def test_any_two_declarations_compare_alike_both_ways(tmp_path_factory, old, new):
    apis = [load_api(str(each)) for each in headers(tmp_path_factory.mktemp("pair"), old, new)]
    forth, back = compare(*apis), compare(*reversed(apis))
    assert {each.symbol for each in forth.changes} == {each.symbol for each in back.changes}
    for write in (as_text, as_markdown):
        assert all(each.symbol in write(forth) for each in forth.changes)
