"""How the functions of a release that nobody has seen are divided among modules."""

import json
import shutil
from graphlib import TopologicalSorter

from tests.bindings.test_modules import imports_within
from tests.codegen.generator_support import DATA, generate, imported, snapshot, tiny_header, written

DESCRIPTORS = "typedef struct cudnnContext *cudnnHandle_t;\n" + "".join(
    f"typedef struct cudnn{kind}Struct *cudnn{kind}Descriptor_t;\n"
    f"cudnnStatus_t cudnnCreate{kind}Descriptor(cudnn{kind}Descriptor_t *made);\n"
    f"cudnnStatus_t cudnnDestroy{kind}Descriptor(cudnn{kind}Descriptor_t gone);\n"
    f"cudnnStatus_t cudnn{kind}Run(cudnnHandle_t handle, cudnn{kind}Descriptor_t own);\n"
    for kind in ("Tensor", "Dropout", "Pooling")
)


def generated(tmp_path, declarations):
    outcome = generate(tiny_header(tmp_path, declarations), "--strict", out=tmp_path / "out")
    assert (outcome.status, outcome.err) == (0, "")
    TopologicalSorter(imports_within(tmp_path / "out/v12")).prepare()
    return imported(tmp_path / "out", 12)


def home(bound):
    return bound.__module__.rpartition(".")[2]


def test_a_function_of_an_unknown_family_may_use_any_other(tmp_path):
    new = "cudnnStatus_t cudnnBlur(cudnnHandle_t handle, cudnnTensorDescriptor_t x);"
    cudnn = generated(tmp_path, DESCRIPTORS + new)
    assert (home(cudnn.blur), home(cudnn.TensorDescriptor)) == ("_core", "_tensors")
    assert cudnn.blur.__globals__["TensorDescriptor"] is cudnn.TensorDescriptor


def test_families_that_need_each_other_share_a_module(tmp_path):
    cudnn = generated(
        tmp_path,
        DESCRIPTORS
        + "cudnnStatus_t cudnnSetTensorRate(cudnnTensorDescriptor_t x, cudnnDropoutDescriptor_t d);"
        + "cudnnStatus_t cudnnSetDropoutDim(cudnnDropoutDescriptor_t, cudnnTensorDescriptor_t);",
    )
    assert home(cudnn.TensorDescriptor) == home(cudnn.DropoutDescriptor)
    assert home(cudnn.PoolingDescriptor) == "_pooling"
    assert cudnn.TensorDescriptor.set_rate is cudnn.set_tensor_rate
    assert cudnn.DropoutDescriptor.set_dim is cudnn.set_dropout_dim


def test_regenerating_leaves_no_file_of_the_released_generator_or_of_a_lost_family(tmp_path):
    """data/released has the manifest that commit 8ef5148 wrote. Never regenerate it."""
    out = shutil.copytree(DATA / "released", tmp_path / "out")
    for name in json.loads((out / "cudnn-gen.json").read_text())["files"]:
        written(out / name, "raise SystemExit('stale')")
    generated(tmp_path, DESCRIPTORS)
    assert (out / "v12/_pooling.py").exists()
    generated(tmp_path, "int cudnnGetVersion(void);")
    assert generate(tmp_path / "cudnn.h", out=tmp_path / "fresh").status == 0
    assert snapshot(out) == snapshot(tmp_path / "fresh")
