"""The one form of the backend's pooling backward that crashes cuDNN, and its neighbours."""

import pytest

from tests.bindings.graphs import pooling_backward
from tests.bindings.support import run

WORKING = [
    ("MAXPOOL", "NCHW", "x", "y"),
    ("MAXPOOL", "NHWC", "idx"),
    ("MAXPOOL", "NHWC", "x", "y", "idx"),
    ("AVGPOOL_INCLUDE_PADDING", "NCHW"),
    ("AVGPOOL_INCLUDE_PADDING", "NHWC"),
]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("sizes", [{}, {"channels": 1}, {"side": 2}, {"side": 1}], ids=str)
def test_only_a_channels_last_max_pool_without_its_index_is_refused(cudnn, sizes):
    with pytest.raises(cudnn.NotSupportedError, match="needs `idx`"):
        pooling_backward(cudnn, "MAXPOOL", "NHWC", "x", "y", **sizes)
    for form in WORKING:
        assert pooling_backward(cudnn, *form, **sizes).finalized


@pytest.mark.gpu
def test_the_crash_is_an_exception_and_the_other_forms_have_engines():
    """In a process of its own, since asking for the first form's engines can end it."""
    code = f"""
        from cudnn_bindings import v9 as cudnn
        from tests.bindings.graphs import pooling_backward

        handle, backend = cudnn.Handle(), cudnn.backend
        for form in [("MAXPOOL", "NHWC", "x", "y"), *{WORKING}]:
            try:
                graph = backend.OperationGraph(handle=handle, ops=[pooling_backward(cudnn, *form)])
            except cudnn.NotSupportedError as error:
                print("refused" if "needs `idx`" in str(error) else error)
                continue
            mode = cudnn.BackendHeurMode.FALLBACK
            print(bool(backend.EngineHeuristics(operation_graph=graph, mode=mode).results))
    """
    assert run(code).splitlines() == ["refused", *["True"] * len(WORKING)]
