"""cuDNN's header files and struct tags."""

import random
import re
import shutil
import subprocess

import pytest

from tests.codegen.scan_support import check, scan, spans

PROJECTS = {}
PROJECTS["includes"] = {
    "a.c": """
    #include <cudnn.h>
    #include <cudnn_ops_infer.h> // BREAKS
    #  include "third_party/gpus/cudnn/cudnn_adv_train.h" // BREAKS
    #include <cudnn_v8.h> // BREAKS
    #include <cudnn_frontend.h>
    #include "my_cudnn_ops_infer.h"
    // #include <cudnn_ops_infer.h>
    puts("#include <cudnn_ops_infer.h>");
    #if CUDNN_MAJOR < 9
    #include <cudnn_ops_infer.h>
    #endif
    """,
    "a.pyx": 'cdef extern from "<cudnn_cnn_infer.h>": # BREAKS',
    "a.go": '// #include <cudnn_cnn_infer.h> // BREAKS\nimport "C"',
}
PROJECTS["__has_include"] = {
    "has.h": '#define OLD __has_include("cudnn_adv_infer.h")',
    "a.c": """
    #if defined(__has_include) && __has_include(<cudnn_ops.h>)
    GONE(); // BREAKS
    #else
    #include <cudnn_ops_infer.h>
    #endif
    #if OLD || __has_include(<cudnn_v8.h>)
    GONE();
    #endif
    #if !__has_include(<cudnn_v9.h>)
    GONE(); // GUARDED
    #endif
    #if __has_include(<cudnn.h>) && __has_include(<other.h>)
    GONE(); // BREAKS
    #endif
    """,
}
PROJECTS["a header of its own"] = {
    "compat/cudnn_ops_infer.h": "#include_next <cudnn_ops_infer.h> // BREAKS",
    "a.c": """
    #include <cudnn_ops_infer.h>
    #include "../compat/cudnn_ops_infer.h"
    #include <nvidia/cudnn_ops_infer.h> // BREAKS
    #if __has_include(<cudnn_ops_infer.h>)
    GONE(); // BREAKS
    #endif
    """,
}
PROJECTS["tags"] = {
    "a.cpp": """
    struct cudnnAlgorithmStruct *algorithm; // BREAKS
    std::unique_ptr<cudnnAlgorithmStruct, Deleter> owner; // BREAKS
    void run(const cudnnPersistentRNNPlan *plan); // BREAKS
    struct cudnnContext *handle; object.cudnnAlgorithmStruct;
    """,
    "a.go": "var p *C.struct_cudnnAlgorithmStruct // BREAKS",
    "a.rs": "fn f(p: *mut cudnnAlgorithmStruct) {}",
}
PROJECTS["forward declarations"] = {
    "forward.h": """
    struct cudnnAlgorithmStruct;
    typedef struct cudnnPersistentRNNPlan *cudnnPersistentRNNPlan_t;
    """,
    "a.cpp": """
    #include "forward.h"
    cudnnAlgorithmStruct *algorithm; struct cudnnPersistentRNNPlan *plan;
    """,
}


@pytest.mark.parametrize("name", PROJECTS)
def test_marked_lines_are_the_findings(tmp_path, name):
    check(tmp_path, PROJECTS[name], "9.1")


def test_rules_and_replacements(tmp_path):
    source = """
    #include <cudnn_ops_infer.h>
    struct cudnnAlgorithmStruct *algorithm;
    struct cudnnPersistentRNNPlan *plan;
    """
    result = scan(tmp_path, {"a.c": source}, "9.1")
    assert [(each.symbol, each.rule, each.advice.use) for each in result.findings] == [
        ("cudnn_ops_infer.h", "header-removed", ("cudnn_ops.h",)),
        ("struct cudnnAlgorithmStruct", "tag-removed", ()),
        ("struct cudnnPersistentRNNPlan", "tag-removed", ("cudnnBuildRNNDynamic",)),
    ]
    assert spans(result.supported) == [("8.0.5", "8.9.7")]
    assert [each.rule for each in scan(tmp_path, {}, "7").findings] == ["header-unavailable"]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_has_include_is_as_gcc_finds_it_in_the_real_headers(tmp_path):
    cudnn = pytest.importorskip("nvidia.cudnn")
    rng = random.Random(0)
    names = ["ops", "ops_infer", "adv", "adv_train", "graph", "backend", "version", "cnn_infer"]
    lines = []
    for _ in range(40):
        a, b = (
            f"{rng.choice(['', '!'])}__has_include(<cudnn_{e}.h>)" for e in rng.sample(names, 2)
        )
        lines += [f"#if {a} {rng.choice(['&&', '||'])} {b}", "GONE(__LINE__)", "#endif"]
    result = scan(tmp_path, {"a.c": "\n".join([*lines, ""])})
    command = ["gcc", "-E", "-P", "-nostdinc", f"-I{cudnn.__path__[0]}/include", tmp_path / "a.c"]
    kept = re.findall(r"\((\d+)\)", subprocess.check_output(command, text=True))
    assert [each.line for each in result.findings if each.breaking] == list(map(int, kept)) != []
