"""The description that `show` reads from headers. The comments here are invented."""

import re

import pytest

from cudnn_codegen import _history, _sources
from cudnn_codegen._model.symbols import symbols_of
from cudnn_codegen._show.comments import description_in
from tests.codegen.generator_support import PINNED, run, tiny_header

HEADER = """
/** @file cudnn.h
 * @brief The lot. */

/* A HEADING */

int cudnnDestroy(cudnnHandle_t handle);

/** @brief Of the handle. @since cuDNN 9.0.0 */
struct cudnnContext;
typedef struct cudnnContext *cudnnHandle_t;

/**
 * @brief Makes one, which
 *        cudnnDestroy(handle) ends.
 *
 * - one
 * - two
 * @param[in,out] handle  Where @p handle goes.
 * @retval CUDNN_STATUS_SUCCESS   It is <made>.
 */
/* An older remark. */
CUDNN_DEPRECATED cudnnStatus_t CUDNNWINAPI
cudnnCreate(cudnnHandle_t *handle); /* after it */
size_t cudnnGetVersion(void);

// Two lines
// of cells.
typedef enum {
    CUDNN_RNN_RELU = 0, /**< First. */
    CUDNN_RNN_TANH = CUDNN_RNN_RELU + 1,
    /* Above. */
    CUDNN_LSTM CUDNN_DEPRECATED_ENUM =
        2,
    CUDNN_GRU = 3 /* Rings \a\x1b[2J. */
} cudnnRNNMode_t;

/* Axes. */
#define CUDNN_DIM_MAX 8
#define CUDNN_LRN_MIN_N 1 /* Least. */
/** Called back. */
typedef void (*cudnnCallback_t)(int level);
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDNN_GEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CUDNN_GEN_LIBRARY", str(tmp_path / "include"))
    monkeypatch.setattr(_sources.source, "fetch_release", None)
    return tiny_header(tmp_path / "include", HEADER, major=9)


def described(name):
    done = run("show", name)
    assert (done.status, done.err) == (0, "")
    return [each.strip() for each in done.out.partition("\nNVIDIA's description ")[2].splitlines()]


MADE = [
    *("Makes one, which cudnnDestroy(handle) ends.", "- one", "- two"),
    *("handle (in,out): Where handle goes.", "Returns CUDNN_STATUS_SUCCESS: It is <made>."),
]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("cudnnCreate", MADE),
        ("cudnnDestroy", []),
        ("cudnnGetVersion", []),
        ("cudnnRNNForward", []),
        ("Handle", ["Of the handle."]),
        ("cudnnContext", ["Of the handle."]),
        ("cudnnRNNMode_t", ["Two lines of cells."]),
        ("CUDNN_RNN_RELU", ["First."]),
        ("CUDNN_RNN_TANH", []),
        ("CUDNN_LSTM", ["Above."]),
        ("CUDNN_GRU", [r"Rings \x07\x1b[2J."]),
        ("CUDNN_DIM_MAX", ["Axes."]),
        ("CUDNN_LRN_MIN_N", ["Least."]),
        ("cudnnCallback_t", ["Called back."]),
        ("cudnn.h", ["The lot."]),
        ("v8.cudnnCreate", []),
    ],
)
def test_each_symbol_gets_its_own_comment(installed, name, lines):
    assert described(name) == (["(9.0.0, cudnn.h)", *lines] if lines else [])


def test_a_header_saved_on_windows(installed):
    installed.write_bytes(installed.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert described("cudnnCreate")[1:] == MADE


def test_with_no_headers_the_rest_is_the_same(installed):
    with_headers = run("show", "cudnnCreate").out
    installed.unlink()
    assert run("show", "cudnnCreate") == (0, with_headers.partition("\nNVIDIA's")[0], "")
    assert not (installed.parents[1] / "cache").exists()


def test_the_cache_serves_a_symbol_that_the_installed_release_lacks():
    _sources.resolve("7.6.5.32")
    assert described("cudnnGetConvolutionBackwardDataAlgorithm_v7")[0].startswith("(9.")
    assert described("v7.cudnnConvolutionForward")[0] == "(7.6.5, cudnn.h)"


def test_the_real_comment_of_each_function_describes_its_own_parameters():
    texts = [e.read_text("latin-1") for e in _sources.resolve(PINNED).header.parent.glob("*.h")]
    symbols = symbols_of(_history.api(PINNED))
    checked = 0
    for function in _history.api(PINNED).functions:
        lines = [line for text in texts for line in description_in(text, symbols[function.name])]
        assert lines, function.name
        named = set(re.findall(r"^(\w+) \((?:in|out)[a-z, ]*\):", "\n".join(lines), re.M))
        assert named <= {each.name for each in function.signature.parameters}, function.name
        checked += len(named)
    assert checked == sum(text.count("@param[") for text in texts)
