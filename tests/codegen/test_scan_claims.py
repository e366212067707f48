"""A scan claims support only for what it checked."""

import json
import shutil
from pathlib import Path

import pytest

import cudnn_bindings
from cudnn_codegen import _history
from cudnn_codegen._scan.findings import Grade
from cudnn_codegen._scan.report.json_report import as_json
from cudnn_codegen._scan.report.text import as_text
from tests.codegen.scan_support import GONE, check, run, scan, spans, write

NEWEST = str(_history.all_apis()[-1].version)
NINE = [("9.0.0", NEWEST)]


def summary(result):
    return as_text(result, show_deprecated=False).split("\n\n")[-1].splitlines()


def test_no_sources_is_an_error(tmp_path):
    write(tmp_path, {"README.md": "GONE"})
    done = run(tmp_path, ".", "--to", "9.1")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: found no sources or binaries to check in .")


def test_code_without_cudnn_supports_nothing(tmp_path):
    result = scan(tmp_path, {"a.c": "int main() {}"})
    assert result.supported == ()
    assert summary(result)[-1] == "No use of cuDNN was found in what was checked."


@pytest.mark.parametrize(
    "source",
    [
        "#if CUDNN_MAJOR < LIMIT\nGONE();\n#endif",
        'dlsym(library, "GONE");',
        "#define RUN(how) cudnnRNNForwardInfer##how",
    ],
)
def test_what_may_break_leaves_releases_undecided(tmp_path, source):
    result = scan(tmp_path, {"a.c": source})
    assert (spans(result.supported), spans(result.undecided)) == ([("7.6.5", "8.9.7")], NINE)
    assert summary(result)[-1].endswith(f"cuDNN 9.0.0 to {NEWEST} could not be decided.")


def test_the_summary_counts_what_was_not_checked(tmp_path):
    files = {
        "a.c": "cudnnCreate();\nGONE(); // cudnn-gen: ignore\n#if 0\nGONE();\n#endif\ncudnn##x",
        "Native.cs": "extern int GONE();",
        "Plain.cs": "class Plain {}",
        "notes.txt": "",
        "old/a.c": "GONE();",
        "env/pyvenv.cfg": "",
    }
    result = scan(tmp_path, files, "9.1", excludes=["old"])
    assert summary(result)[:4] == [
        "cuDNN 9.1.1, 1 file: no findings.",
        "Incomplete: 1 file skipped and 1 place not judged. The warnings say why.",
        "Left out: 2 files of another kind, 1 excluded path, 1 virtual environment, "
        "1 silenced use, 1 use under a condition that is always false.",
        f"Whether the code supports cuDNN 7.6.5 to {NEWEST} could not be decided.",
    ]
    document = json.loads(as_json(result))
    assert (document["complete"], document["supported"]) == (False, [])
    assert [each["path"] for each in document["skipped"]] == [str(tmp_path / "Native.cs")]
    assert [each["line"] for each in document["unjudged"]] == [6]
    assert document["left_out"]["other_files"] == 2
    assert (result.fails_on(Grade.BREAKING), result.fails_on(Grade.GUARDED)) == (False, True)


def test_a_script_without_a_suffix(tmp_path):
    check(tmp_path, {"train": "#!/usr/bin/env python3\nlib.GONE() # BREAKS", "LICENSE": "GONE()"})


@pytest.fixture
def vendored(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(cudnn_bindings.__file__).parent, tmp_path / "app/dnn", ignore=ignore)
    return tmp_path


def test_vendored_bindings(vendored):
    files = {
        "app/a.py": "from .dnn import v8\nv8.rnn_forward_inference(h) # BREAKS",
        "app/b.py": "from . import dnn\nc = dnn.load()\nc.rnn_forward_inference(h) # BREAKS",
        "c.py": "import os, app.dnn.v8\napp.dnn.v8.rnn_forward_inference(h) # BREAKS",
        "d.py": "from app.dnn.v8 import (\n    rnn_forward_inference, # BREAKS\n)",
        "e.py": "from elsewhere.my_cudnn import v8 as c\nc.rnn_forward_inference(h) # BREAKS",
        "f.py": "from app.engines import v8\nv8.convolution_forward(h)",
    }
    result = check(vendored, files)
    assert (result.files, spans(result.supported)) == (len(files), [("7.6.5", "8.9.7")])


def test_names_from_an_overlay_are_not_vouched_for(vendored):
    path = vendored / "app/dnn/cudnn-gen.json"
    manifest = json.loads(path.read_text())
    manifest["majors"]["v8"]["overlays"] = ["../mine.yaml"]
    path.write_text(json.dumps(manifest))
    result = scan(vendored, {"a.py": "from app import dnn\ndnn.load().my_name()"})
    assert [each.path for each in result.coverage.unjudged] == [str(vendored / "app/dnn/v8")]


def test_methods_of_descriptors(tmp_path):
    source = """
    import cudnn_bindings
    cudnn = cudnn_bindings.load()
    desc = cudnn.RNNDescriptor()
    desc.set_v8(settings)
    desc.set_padding_mode(mode) # BREAKS
    cudnn.RNNDescriptor.get_bias_mode(desc) # BREAKS
    cudnn.RNNDescriptor().set_bias_mode(mode) # BREAKS
    with cudnn.RNNDescriptor() as other:
        other.set_matrix_math_type(kind) # BREAKS
    class Layer:
        def __init__(self, given: cudnn.RNNDescriptor):
            self.rnn = cudnn.RNNDescriptor()
            given.get_padding_mode() # BREAKS
        def run(self):
            self.rnn.get_padding_mode() # BREAKS
    desc = something_else()
    desc.set_padding_mode(mode) # GUARDED
    """
    files = {
        "a.py": source,
        "b.py": "def prepare(d):\n    d.set_padding_mode(mode) # GUARDED",
        "c.py": "class Ours:\n    def get_bias_mode(self): ...\nOurs().get_bias_mode()",
    }
    result = check(tmp_path, files)
    assert result.findings[0].symbol == "cudnnSetRNNPaddingMode"


def test_every_method_that_v9_lost_is_found(tmp_path):
    from cudnn_bindings import v8, v9

    methods = [each for each in vars(v8.RNNDescriptor) if not each.startswith("_")]
    lines = ["from cudnn_bindings.v8 import *", "d = RNNDescriptor()"]
    result = scan(tmp_path, {"a.py": "\n".join([*lines, *(f"d.{each}()" for each in methods)])})
    lost = [each for each in methods if not hasattr(v9.RNNDescriptor, each)]
    assert [methods[each.line - 3] for each in result.findings if each.breaking] == lost != []


def test_without_the_bindings_a_method_is_anyones(tmp_path):
    check(tmp_path, {"a.py": "import cudnn\nconv.set_padding_mode(mode)"})


def test_bindings_that_come_through_another_module(tmp_path):
    files = {
        "gpu.py": "import cudnn_bindings\napi = cudnn_bindings.load()",
        "a.py": "from gpu import api\napi.rnn_forward_inference(h)",
    }
    result = check(tmp_path, files)
    ((path, line, reason),) = result.coverage.unjudged
    assert (path, line, GONE in reason) == (str(tmp_path / "a.py"), 2, True)
    assert spans(result.undecided) == NINE


def test_the_bindings_of_one_major_support_no_other(tmp_path):
    result = check(tmp_path, {"a.py": "from cudnn_bindings import v8\nv8.TensorDescriptor()"})
    assert spans(result.supported) == [("8.0.5", "8.9.7")]
    assert "only the v8 bindings" in result.coverage.unjudged[0].reason


def test_another_package_with_cudnn_in_its_name_is_not_bindings(tmp_path):
    files = {
        "a.py": "from libs import cudnn\ncudnn.load()\ncudnn.v8.start()",
        "b.pyx": "cdef PersistentRNNPlan plan\nd.set_padding_mode(mode)",
    }
    result = check(tmp_path, files)
    assert not (result.uses_cudnn or result.coverage.has_gaps)


def test_a_class_that_outlives_its_c_type(tmp_path):
    from cudnn_bindings import v9

    check(tmp_path, {"a.py": f"from cudnn_bindings.v9 import {v9.RNNPaddingMode.__name__}"})


def test_a_revision_from_before_the_history_is_not_vouched_for(tmp_path):
    source = """
    cudnnAddTensor_v3(h);
    #if CUDNN_VERSION < 5000
    cudnnActivationForward_v4(h);
    #elif !defined(NO_GPU)
    #define cudnnSetFilter4dDescriptor_v4 cudnnSetFilter4dDescriptor
    #endif
    cudnnSetFilter4dDescriptor_v4(d); cudnnMyHelper_v2();
    """
    result = check(tmp_path, {"a.c": source}, "8.9")
    assert ([each.line for each in result.coverage.unjudged], result.supported) == ([2], ())


def test_an_included_list_of_functions_is_not_passed_over(tmp_path):
    result = scan(tmp_path, {"a.c": '#include "api.def"', "api.def": "LOAD(GONE)"})
    assert [each.path for each in result.coverage.skipped] == [str(tmp_path / "api.def")]


def test_a_macos_binary_is_a_gap_only_if_it_names_cudnn(tmp_path):
    mach_o = b"\xcf\xfa\xed\xfe" + bytes(60)
    result = scan(tmp_path, {"fsevents.node": mach_o, "net.so": mach_o + b"libcudnn.7.dylib"})
    assert [each.path for each in result.coverage.skipped] == [str(tmp_path / "net.so")]


@pytest.mark.parametrize(
    ("name", "source", "supported"),
    [
        ("a.py", 'lib = ctypes.CDLL("libcudnn.so.8")  # not "libcudnn.so.9"', "8.9.7"),
        ("a.c", 'dlopen("/opt/lib/libcudnn_ops_infer.so.8", 2); puts("no libcudnn.so");', "8.9.7"),
        ("a.rs", 'Library::new("cudnn64_7.dll"); Library::new("cudnn64_8.dll")', "8.9.7"),
        ("a.py", 'names = ["libcudnn.so.8", "libcudnn.so.9"]', NEWEST),
        ("a.py", 'names = ["libcudnn.so.8", "libcudnn.so"]; lib.cudnnCreate()', NEWEST),
        ("a.py", 'CDLL("cudnn64_8.dll") or CDLL(f"cudnn64_{n}.dll"); lib.cudnnCreate()', NEWEST),
        ("a.c", '#if CUDNN_MAJOR == 8\ndlopen("libcudnn.so.8", 2);\n#endif', NEWEST),
        ("a.py", 'for name in ("cudnnCreate", "GONE"):\n    getattr(lib, name)', "8.9.7"),
        ("a.c", 'char *names[] = {"GONE"};\nvoid *p = dlsym(lib, names[i]);', "8.9.7"),
        ("a.c", 'check(ok, "GONE"); cudnnCreate(); dlsym(lib, name);', NEWEST),
        ("a.py", 'for name in ["GONE"]:\n    getattr(lib, name, None) or lib.cudnnCreate', NEWEST),
    ],
)
def test_a_loader_supports_only_what_it_can_load(tmp_path, name, source, supported):
    result = check(tmp_path, {name: source})
    assert spans(result.supported)[-1][1] == supported
    assert result.coverage.has_gaps == (supported != NEWEST)


def test_a_wrapper_by_nvidia_is_not_one_of_cudnns_headers(tmp_path):
    source = "// Copyright NVIDIA\ntypedef int (CUDNNWINAPI *F)();\nF f = GONE; // BREAKS"
    check(tmp_path, {"cudnn_wrapper.h": source})
