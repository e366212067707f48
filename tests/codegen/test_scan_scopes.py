"""A stand-in for one of cuDNN's names serves only the code that can see it. g++ is the judge."""

import shutil
import subprocess

import pytest

from tests.codegen.scan_support import scan, write

WRAPPER = "inline int GONE() { return 0; }"
SHIM = "#if CUDNN_MAJOR >= 9\n{}\n#endif"
CALL = "int run() { return GONE(); }"


def builds(folder):
    command = ["g++", "-DCUDNN_MAJOR=9", "-shared", "-fPIC", "-Wl,-z,defs", "-o", "/dev/null"]
    return subprocess.run([*command, *folder.glob("*.cc")], capture_output=True).returncode == 0


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize(
    ("header", "source", "other"),
    [
        (f"struct Api {{ {WRAPPER} }};", CALL, ""),
        (f"class Api final : Base {{ {WRAPPER} }};", f"int f(Api *);\n{CALL}", ""),
        (f"struct Api {{ {WRAPPER} int run(); }};", CALL.replace("run", "Api::run"), ""),
        (f"struct Api {{ {WRAPPER} }};", f"struct Own : Api {{ {CALL} }};", ""),
        (f"namespace a::b {{ {WRAPPER} }}", CALL, ""),
        (f"namespace a::b {{ {WRAPPER} }}", f"namespace a {{ {CALL} }}", ""),
        (f"namespace a::b {{ {WRAPPER} }}", f"namespace a {{ namespace b {{ {CALL} }} }}", ""),
        (f"namespace a {{ {WRAPPER} }}", f"using namespace a;\n{CALL}", ""),
        (f"namespace a {{ {WRAPPER} }}", CALL.replace("GONE", "a::GONE"), ""),
        (f"inline namespace a {{ {WRAPPER} }}", CALL, ""),
        (f"namespace {{ {WRAPPER} }}", CALL, ""),
        (f'extern "C" {{ {WRAPPER} }}', CALL, ""),
        ("namespace a {\n#define GONE() 0\n}", CALL, ""),
        ("", f"namespace a {{ {WRAPPER} }}\n{CALL}", ""),
        ("int GONE();", CALL, SHIM.format("int GONE() { return 0; }")),
        ("int GONE();", CALL, SHIM.format("static int GONE() { return 0; }")),
        ("", CALL, SHIM.format("#define GONE() 0")),
    ],
)
def test_there_is_a_finding_exactly_where_the_build_fails(tmp_path, header, source, other):
    files = {
        "own.h": f"struct Base {{}};\n{header}",
        "a.cc": f'#include "own.h"\n{source}',
        "b.cc": other,
    }
    assert bool(scan(tmp_path, files).findings) != builds(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        '#if CUDNN_MAJOR >= 9\n#pragma GCC error "too new"\n#endif',
        "#define HEADER <cudnn_ops_infer.h>\n#include HEADER",
    ],
)
def test_other_spellings_of_a_directive_break_too(tmp_path, text):
    assert [each.breaking for each in scan(tmp_path, {"a.c": text}).findings] == [True]


def test_a_name_that_a_macro_joins_is_not_judged(tmp_path):
    write(tmp_path, {"a.c": "CONCAT(cudnn, RNNForwardInference)();", "b.c": "run(cudnn, x);"})
    warnings = []
    scan(tmp_path, {}, warn=warnings.append)
    assert len(warnings) == 1 and "a.c" in warnings[0]
