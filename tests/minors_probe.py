"""What `tests.minors` runs against the cuDNN that CUDNN_GEN_LIBRARY names.

python -m tests.minors_probe MAJOR MINOR PATCH [--driver]
"""

import ctypes
import inspect
import os
import sys
from pathlib import Path

from cudnn_bindings import v9 as cudnn
from tests.bindings.graphs import convolution

# One descriptor from each of the ops, cnn, adv and graph libraries, which every 9.x has.
FAMILIES = {"TensorDescriptor", "ConvolutionDescriptor", "RNNDescriptor", "Tensor"}


def descriptor_classes():
    """Those that need no handle and no other argument."""
    legacy = [getattr(cudnn, name) for name in cudnn.__all__]
    legacy = [each for each in legacy if isinstance(each, type) and hasattr(each, "borrow")]
    legacy = [each for each in legacy if not inspect.signature(each).parameters]
    backend = [getattr(cudnn.backend, name) for name in cudnn.backend.__all__]
    # These few consult the engines, which need cuBLAS.
    backend = [each for each in backend if each._type is not None and not each._needs]
    # A handle needs a GPU, and no release can create the other, though its header has it.
    left_out = (cudnn.Handle, cudnn.backend.IntermediateInfo)
    return [each for each in legacy + backend if each not in left_out]


def create_each():
    created = set()
    for kind in descriptor_classes():
        try:
            kind().close()
        except cudnn.VersionError:  # It came after this release.
            continue
        created.add(kind.__name__)
    return created


def main(major, minor, patch, with_driver):
    assert cudnn.get_version() == major * 10000 + minor * 100 + patch
    created = create_each()
    assert created >= FAMILIES, FAMILIES - created
    with cudnn.TensorDescriptor() as x:
        x.set_4d(cudnn.TensorFormat.NHWC, cudnn.DataType.HALF, 2, 3, 4, 5)
        assert x.get_nd().strides == [60, 1, 15, 3]
    if with_driver:
        # Finalizing makes cuDNN open its engine libraries, one of which 9.28 links to the driver.
        assert convolution(cudnn).finalized
        starts = ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "starts").value
        assert starts == 0, "the driver was started"

    maps = Path("/proc/self/maps").read_text().splitlines()
    folders = {Path(line.split(None, 5)[5]).parent for line in maps if "libcudnn" in line}
    assert folders == {Path(os.environ["CUDNN_GEN_LIBRARY"]).resolve()}, folders
    print(f"{len(created)} kinds of descriptor")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:4]), with_driver="--driver" in sys.argv)
