"""Releases that do not exist yet, made by editing the real headers, and invented headers."""

import dataclasses
import inspect
import re
import shutil
from importlib import import_module
from types import SimpleNamespace

import pytest

from cudnn_codegen._bind.lock import read_lock
from cudnn_codegen._sources import resolve
from tests.codegen.generator_support import (
    DATA,
    PINNED,
    generate,
    imported,
    proposed_overlay,
    tiny_header,
    type_errors,
    written,
)

ADDED = """
typedef struct cudnnWidgetStruct *cudnnWidgetDescriptor_t;
typedef enum { CUDNN_WIDGET_MODE_FAST, CUDNN_WIDGET_MODE_EXACT } cudnnWidgetMode_t;
typedef uint32_t cudnnWidgetId_t;
typedef struct { cudnnWidgetMode_t mode; double rates[2]; } cudnnWidgetStats_t;
typedef struct { const void *data; size_t size; } cudnnWidgetView_t;
typedef union { int whole; float part; } cudnnWidgetValue_t;
typedef void (*cudnnWidgetHook_t)(cudnnWidgetMode_t mode, const char *text);
cudnnStatus_t cudnnCreateWidgetDescriptor(cudnnWidgetDescriptor_t *widgetDesc);
cudnnStatus_t cudnnDestroyWidgetDescriptor(cudnnWidgetDescriptor_t widgetDesc);
cudnnStatus_t cudnnSetWidgetDescriptor(
    cudnnWidgetDescriptor_t widgetDesc, cudnnWidgetId_t id, cudnnWidgetStats_t stats);
cudnnStatus_t cudnnGetWidgetDescriptor(
    cudnnWidgetDescriptor_t widgetDesc, cudnnWidgetMode_t *mode, cudnnWidgetId_t *id);
cudnnStatus_t cudnnGetWidgetShape(cudnnWidgetDescriptor_t widgetDesc, int rank, int *shape);
cudnnStatus_t cudnnGetWidgetKey(cudnnWidgetDescriptor_t widgetDesc, uint8_t *key);
cudnnStatus_t cudnnWidgetForward(
    cudnnHandle_t handle, int nbDims, const int dimA[], const cudnnWidgetView_t *view, void *y);
cudnnStatus_t cudnnSetWidgetHook(cudnnWidgetHook_t hook);
cudnnStatus_t cudnnWidgetLaunch(cudnnHandle_t handle, const cudaLaunchConfig_t *config, void **);
cudnnStatus_t cudnnWidgetRecord(cudnnHandle_t handle, cudaEvent_t event);

/* Each of these would take a name that is promised. */
int cudnnGet_Version(int verbose);
typedef enum { CUDNN_IMPOSTOR } cudnnSeverityMask_t;
typedef struct { int a; } cudnnGetTensorNdDescriptorResult_t;
#define TensorDescriptor 1
"""
EDITS = (
    (r"(#define CUDNN_\w*MINOR) +\d+", r"\1 99"),
    (r"(CUDNN_DATA_FLOAT\s+= 0,)", r"CUDNN_FLOAT = 90, CUDNN_DATA_FP2 = 91, \1"),
    (r"CUDNN_SOFTMAX_FAST\s+= 0,", ""),
    (r"CUDNN_POOLING_MAX_DETERMINISTIC(\s+= 3)", r"CUDNN_POOLING_MEDIAN\1"),
    (r"(cudnnSetTensorNdDescriptor\([^;]*)dimA", r"\1extents"),
    (r"cudnnStatus_t CUDNNWINAPI\s+cudnnGetTensorSizeInBytes\([^;]*;", ""),
    (r"(} cudnnBackendDescriptorType_t)", r"CUDNN_BACKEND_OPERATION_WIDGET_DESCRIPTOR = 900\1"),
    (r"(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)", r"CUDNN_ATTR_OPERATION_WIDGET_XDESC = 90000, \1"),
    (r"(CUDNN_ATTR_TENSOR_DATA_TYPE)", r"CUDNN_ATTR_TENSOR_COLOUR = 90001, \1"),
)
BACKEND_OVERLAY = """
backend:
  CUDNN_BACKEND_OPERATION_WIDGET_DESCRIPTOR: {attributes: {XDESC: Tensor}}
  CUDNN_BACKEND_TENSOR_DESCRIPTOR: {attributes: {COLOUR: "INT64[]"}}
"""
AWKWARD = """
#define None 1
#define len 2
#define ffi 3
#define RELEASE 4
#define __all__ 5
#define Enum 6.5
#define _c 7
typedef enum { mro, name, value, NAME, _x_, __y__, lambda, True, real, _, _1 } cudnnOdd_t;
enum { import = 3, range, DevicePointer };
typedef enum { CUDNN_A_1, CUDNN_2D } cudnnAny_t;
typedef struct { int from, __hidden, mro, c, classmethod; cudnnOdd_t list; } cudnnNone_t;
typedef struct { union { cudnnOdd_t is; cudnnAny_t in; } class; } cudnnChoice_t;
typedef struct { int reserved[4]; } cudnn_t;
cudnnStatus_t cudnnGlobals(int status, int def, int str, float _arg, int c_def, cudnnNone_t pass);
cudnnStatus_t cudnnGetAll(int *count, int *index, float *result, float *Result, int *tuple);
int cudnnLib(int, int arg0);
int cudnn3d(cudnn_t cudnn);
"""
CLIENT = """
from typing import assert_type
from future import v9

assert_type(v9.SoftmaxAlgorithm.FAST, v9.SoftmaxAlgorithm)
assert_type(v9.CUDNN_DIM_MAX, int)
assert_type(v9.WidgetDescriptor().get().mode, v9.WidgetMode)
v9.set_tensor_nd_descriptor(v9.TensorDescriptor(), v9.CUDNN_DATA_FP2, dims=[1], strides=[1])
"""


def edited_headers(folder, edits, added=""):
    shutil.copytree(resolve(PINNED).header.parent, folder)
    texts = {path: path.read_text(encoding="utf-8") for path in folder.glob("*.h")}
    for pattern, replacement in edits:
        found = [path for path, text in texts.items() if re.search(pattern, text)]
        assert found, pattern
        for path in found:
            texts[path] = re.sub(pattern, replacement, texts[path], count=1)
    texts[folder / "cudnn.h"] += added
    for path, text in texts.items():
        path.unlink()  # the cache's copies may be read-only
        written(path, text)
    return folder


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("future")


@pytest.fixture(scope="module")
def future(work):
    headers = edited_headers(work / "9.99", EDITS, ADDED)
    outcome = generate(headers, "--strict", out=work / "future")
    assert outcome.err == ""
    return SimpleNamespace(headers=headers, outcome=outcome, cudnn=imported(work / "future", 9))


@pytest.fixture(scope="module")
def mended(work, future):
    overlay = written(work / "mine.yaml", proposed_overlay(future.outcome.out) + BACKEND_OVERLAY)
    outcome = generate(future.headers, "--overlay", overlay, out=work / "mended")
    assert (outcome.status, outcome.err) == (0, "")
    return imported(work / "mended", 9)


@pytest.fixture(scope="module")
def ten(work):
    headers = edited_headers(work / "10", [(r"(#define CUDNN_\w*MAJOR) +9", r"\1 10"), EDITS[1]])
    assert generate(headers, "--strict", out=work / "ten").status == 0
    return imported(work / "ten", 10)


@pytest.fixture(scope="module")
def awkward(work):
    outcome = generate(tiny_header(work / "odd", AWKWARD), "--strict", out=work / "awkward")
    assert outcome.status == 0, outcome
    return imported(work / "awkward", 12)


@pytest.fixture(scope="module")
def tiny(work):
    assert generate(tiny_header(work / "least"), "--strict", out=work / "tiny").status == 0
    return imported(work / "tiny", 12)


@pytest.fixture(scope="module")
def invented(work):
    header = tiny_header(work / "toy", major=9)
    status = header.read_text().splitlines()[-1]
    written(header, f"{(DATA / 'invented.h').read_text()}\n{status}\n")
    assert generate(header, out=work / "invented").status == 0
    return imported(work / "invented", 9)


def keywords(function):
    return list(inspect.signature(function).parameters)


def test_new_symbols_are_bound_where_that_is_safe(future):
    cudnn = future.cudnn
    assert cudnn.RELEASE == "9.99.0"
    assert [each.name for each in cudnn.WidgetMode] == ["WIDGET_MODE_FAST", "WIDGET_MODE_EXACT"]
    assert cudnn.DataType.FP2 == 91
    assert cudnn.WidgetDescriptor.get is cudnn.get_widget_descriptor
    assert cudnn.GetWidgetDescriptorResult._fields == ("mode", "id")
    assert keywords(cudnn.set_widget_descriptor) == ["widget_desc", "id", "stats"]
    stats = cudnn.WidgetStats(cudnn.CUDNN_WIDGET_MODE_EXACT, (0.5, 2.0))
    assert cudnn.WidgetStats._from_c(stats._to_c()) == stats
    assert "cudnnGetWidgetDescriptor: mode is `out`" in future.outcome.out
    assert re.search(r"for want of `prefixes`.*\n  cudnnWidgetMode_t", future.outcome.out)


def test_what_is_not_safe_is_reported_and_stays_in_lib(future):
    assert future.outcome.status == 1
    gaps = dict(re.findall(r"cudnn\.h:\d+: cudnn(\w+): (.*)", future.outcome.out))
    assert gaps == {
        "WidgetView_t": "nothing classifies data",
        "WidgetValue_t": "nothing says which member of this union is in use",
        "GetWidgetShape": "nothing classifies shape",
        "GetWidgetKey": "nothing classifies key",
        "WidgetForward": "nothing classifies dimA, view, y",
        "SetWidgetHook": "nothing classifies hook",
        "WidgetLaunch": "nothing classifies config, arg2",
        "WidgetRecord": "Python has no type for `cudaEvent_t` here (nor can `lib` call it)",
    }
    assert not hasattr(future.cudnn, "widget_forward")
    raw = dir(future.cudnn.ffi.dlopen(None))
    assert {"cudnnWidgetForward", "cudnnWidgetLaunch", "cudnnGetWidgetShape"} <= set(raw)
    assert future.cudnn.ffi.sizeof("cudnnWidgetValue_t") == 4


def test_the_printed_yaml_wraps_the_rest(mended):
    assert keywords(mended.widget_forward) == ["handle", "dims", "view", "y"]
    assert keywords(mended.widget_launch) == ["handle", "config"]
    assert keywords(mended.set_widget_hook) == ["hook"]


def test_no_promised_name_is_lost_or_changes_its_meaning(future):
    cudnn = future.cudnn
    for public in read_lock()[9].entries:
        found = cudnn
        for name in public.partition("(")[0].split("."):
            found = getattr(found, name)
    assert (cudnn.DataType.FLOAT, cudnn.DataType.CUDNN_FLOAT) == (0, 90)
    assert (keywords(cudnn.get_version), keywords(cudnn.cudnnGet_Version)) == ([], ["verbose"])
    assert cudnn.SeverityMask.ERROR_EN == 2
    assert "dims" in cudnn.GetTensorNdDescriptorResult._fields
    assert (inspect.isclass(cudnn.TensorDescriptor), cudnn.TensorDescriptor_) == (True, 1)


def test_a_renamed_parameter_keeps_its_keyword(future):
    expected = ["tensor_desc", "data_type", "dims", "strides"]
    assert keywords(future.cudnn.set_tensor_nd_descriptor) == expected


def test_an_overlay_that_uses_the_new_spelling_is_told_the_locked_one(future, tmp_path):
    text = "functions: {cudnnSetTensorNdDescriptor: {parameters: {extents: {name: shape}}}}"
    overlay = written(tmp_path / "mine.yaml", text)
    outcome = generate(future.headers, "--overlay", overlay, out=tmp_path / "out")
    assert "mine.yaml:1: extents matches no parameter" in outcome.err


def test_dropped_symbols_keep_their_names_and_are_refused_from_that_release_on(future):
    cudnn = future.cudnn
    assert keywords(cudnn.get_tensor_size_in_bytes) == ["tensor_desc"]
    assert cudnn.CUDNN_SOFTMAX_FAST is cudnn.SoftmaxAlgorithm.FAST
    assert cudnn.PoolingMode(3) is cudnn.PoolingMode.MEDIAN
    assert cudnn.PoolingMode.MAX_DETERMINISTIC is not cudnn.PoolingMode.MEDIAN
    differences = import_module("._differences", cudnn.__name__).DIFFERENCES
    for dropped in ("cudnnGetTensorSizeInBytes", "CUDNN_POOLING_MAX_DETERMINISTIC"):
        assert [(e.first, e.until) for e in differences[dropped]] == [((9, 99, 0), None)]
    added = differences["cudnnGetWidgetDescriptor"]
    assert [(each.first, each.until) for each in added] == [((9, 0, 0), (9, 99, 0))]


def test_a_new_backend_descriptor_is_a_class_whose_attributes_an_overlay_types(future, mended):
    backend = future.cudnn.backend
    assert issubclass(backend.OperationWidget, backend.Operation)
    assert "CUDNN_ATTR_OPERATION_WIDGET_XDESC" in backend.OperationWidget.__doc__
    assert "CUDNN_ATTR_TENSOR_COLOUR" in backend.Tensor.__doc__
    assert keywords(mended.backend.OperationWidget) == ["x", "finalize"]
    assert set(keywords(mended.backend.Tensor)) == {*keywords(backend.Tensor), "colour"}


def test_a_new_major_has_the_names_of_the_last(ten):
    assert ten.RELEASE == "10.29.0"
    assert ten.DataType.FLOAT == 0
    assert "dimensions" in keywords(ten.backend.Tensor)


def test_names_that_python_needs_are_stepped_around(awkward):
    constants = [awkward.None_, awkward.len_, awkward.ffi_, awkward.RELEASE_, awkward.import_]
    assert (constants, awkward.RELEASE) == ([1, 2, 3, 4, 3], "12.0.0")
    assert [member.value for member in awkward.Odd] == list(range(11))
    assert (awkward.Odd.MRO, awkward.Odd.NAME.name, awkward.Odd.X_) == (0, "NAME", 4)
    assert awkward.lambda_ is awkward.Odd.LAMBDA
    assert keywords(awkward.globals_) == ["status", "def_", "str_", "arg", "c_def", "pass_"]
    assert awkward.GetAllResult._fields == ("count_", "index_", "result", "result_", "tuple_")
    for record in (awkward.cudnnNone_t(1, 2, 3, 4, 5, awkward.Odd.MRO), awkward.Choice(1)):
        assert dataclasses.astuple(record._from_c(record._to_c())) == dataclasses.astuple(record)


def test_tiny_headers_bind_only_what_they_declare(tiny, invented):
    assert list(tiny.Status) == [0]
    assert not hasattr(tiny, "backend")
    assert (invented.Colour.BLUE, invented.CUDNN_SPARE, invented.CUDNN_TINY) == (8, 2, 1e-5)
    assert not hasattr(invented, "get_version")  # an excerpt has dropped nothing


@pytest.mark.parametrize(
    ("declarations", "status", "message"),
    [
        ("int lambda(void);", 1, "lambda: Python can reach its name only with `getattr`"),
        ("int cudnnLog(const char *format, ...);", 1, "a variable number of arguments"),
        ("enum later; int cudnnUse(enum later *x);", 1, "nothing classifies x"),
        (
            "typedef void *cudnnBackendDescriptor_t;"
            "cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor);",
            1,
            "not the backend API that the runtime knows",
        ),
        ("typedef struct s *__dotdotdot__;", 2, "cffi cannot declare"),
    ],
)
def test_what_cannot_be_bound_is_explained(tmp_path, recwarn, declarations, status, message):
    outcome = generate(tiny_header(tmp_path, declarations), "--strict", out=tmp_path / "out")
    assert (outcome.status, message in outcome.out + outcome.err) == (status, True), outcome
    assert not recwarn
    if status == 1:
        assert not hasattr(imported(tmp_path / "out", 12), "backend")


def test_a_header_without_a_status_is_refused(tmp_path):
    outcome = generate(DATA / "invented.h", out=tmp_path / "out")
    assert (outcome.status, "no cudnnStatus_t" in outcome.err) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("future", "mended", "awkward", "tiny", "invented")
def test_all_of_this_passes_mypy_strict(work):
    written(work / "client.py", CLIENT)
    assert type_errors(work, "future", "mended", "awkward", "tiny", "invented", "client.py") == []
