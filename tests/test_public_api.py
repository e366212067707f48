# ruff: noqa: E501
"""Pins what programs may rely on, and which package may import which.

To make a name public, add the line that the failure prints to PROMISED, at the end of this file.
Never remove a line, and change one only to add an optional parameter or flag. The names generated
from the headers are pinned by names.lock instead.
"""

import ast
import dataclasses
import enum
import importlib
import inspect
import os
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pytest
import typer.main

import cudnn_bindings
import cudnn_gen
from cudnn_bindings import v9
from cudnn_codegen._cli import app
from cudnn_gen._core.options import Options

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "cudnn_codegen": ROOT / "codegen/cudnn_codegen",
    "cudnn_bindings": ROOT / "generated/cudnn_bindings",
    "cudnn_gen": ROOT / "cudnn_gen",
}
FRAMEWORKS = {"torch", "cupy", "jax", "jaxlib", "numba"}
# The special methods that make an interface. `__init__` appears as the call of its class.
PROTOCOLS = {
    "__array__",
    "__call__",
    "__cuda_array_interface__",
    "__dlpack__",
    "__dlpack_device__",
    "__enter__",
    "__getitem__",
    "__len__",
}


def is_public(name):
    return not name.startswith("_") or name in PROTOCOLS


def modules(package):
    """The syntax tree of each module, by its path in the package."""
    folder = PACKAGES[package]
    return {
        path.relative_to(folder).as_posix(): ast.parse(path.read_bytes())
        for path in sorted(folder.rglob("*.py"))
    }


def call_of(function):
    """Names, kinds and defaults, with no annotations and no `self`."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def describe(name, value, *, users_construct=True):
    if not callable(value):
        yield name
    elif not inspect.isclass(value):
        yield name + call_of(value)
    elif issubclass(value, BaseException):
        yield f"{name}: {', '.join(base.__name__ for base in value.__bases__)}"
    else:
        fields = []
        if issubclass(value, tuple):
            fields = value._fields
        elif dataclasses.is_dataclass(value):
            fields = [field.name for field in dataclasses.fields(value)]
        if fields:
            yield f"{name}: {value.__base__.__name__} of {', '.join(fields)}"
        else:
            yield name + (call_of(value) if users_construct else "")
        for member in dir(value):
            if is_public(member) and member not in (
                *fields,
                *dir(tuple) * issubclass(value, tuple),
            ):
                yield from describe(f"{name}.{member}", getattr(value, member))


def operations():
    for name in cudnn_gen.__all__:
        value = getattr(cudnn_gen, name)
        yield from describe(name, value, users_construct=value is cudnn_gen.RNN)
    for name in cudnn_gen.math.__all__:
        yield from describe(f"math.{name}", getattr(cudnn_gen.math, name))
    yield f"options and set_options take {call_of(Options)}"
    on_the_host = cudnn_gen.RNN("gru", 1, 1, like=np.zeros(1))
    yield from (f"RNN.{name}" for name in filter(is_public, vars(on_the_host)))


def adapter(folder):
    """Read from the source, so that the test needs no framework."""
    trees = {path: tree for path, tree in modules("cudnn_gen").items() if path.startswith(folder)}
    public = (tree for path, tree in trees.items() if not path.endswith("_twins.py"))
    defined = {node.name: node for tree in public for node in tree.body if hasattr(node, "name")}

    def call(function):
        for each in ast.walk(function.args):
            if isinstance(each, ast.arg):
                each.annotation = None
        return f"({ast.unparse(function.args).removeprefix('self').removeprefix(', ')})"

    def methods(cls):
        for base in cls.bases:
            if ast.unparse(base) in defined:
                yield from methods(defined[ast.unparse(base)])
        yield from ((each.name, each) for each in cls.body if isinstance(each, ast.FunctionDef))

    exported = next(
        node for node in trees[f"{folder}__init__.py"].body if isinstance(node, ast.Assign)
    )
    for name in ast.literal_eval(exported.value):
        node = defined[name]
        if isinstance(node, ast.FunctionDef):
            yield name + call(node)
            continue
        found = dict(methods(node))
        base = "".join(f": {ast.unparse(each)}" for each in node.bases[-1:])
        yield name + call(found["__init__"]) + base
        yield from (f"{name}.{each}{call(found[each])}" for each in found if is_public(each))


def bindings():
    for name in cudnn_bindings.__all__:
        yield from describe(name, getattr(cudnn_bindings, name))
    yield from (f"CudnnError.{name}" for name in vars(cudnn_bindings.CudnnError("")))
    for owner in (v9.TensorDescriptor, v9.backend.Tensor):
        for base in owner.__mro__:
            if "._runtime." in base.__module__:
                for name in filter(is_public, vars(base)):
                    yield from describe(f"v9.{owner.__name__}.{name}", getattr(owner, name))


def command_line():
    """A line for each command with its arguments, and one for each flag."""
    for name, command in typer.main.get_command(app).commands.items():
        hints, arguments = typing.get_type_hints(inspect.unwrap(command.callback)), []
        for each in command.params:
            many = "..." * (each.multiple or each.nargs == -1)
            if each.param_type_name == "argument":
                word = (each.metavar or each.name.upper()).strip("[.]") + many
                arguments.append(word if each.required else f"[{word}]")
                continue
            kinds = typing.get_args(hints[each.name]) or [hints[each.name]]
            choices = [value for kind in kinds if isinstance(kind, enum.EnumType) for value in kind]
            value = "" if each.is_flag else f" {'|'.join(choices) or 'VALUE'}{many}"
            default = f" (default {each.default})" if each.default and not each.required else ""
            yield f"{name} {'/'.join(each.opts)}{value}{default}{' (required)' * each.required}"
        yield " ".join([name, *arguments])


SURFACES = {
    "cudnn_gen": operations,
    "cudnn_gen.torch": lambda: adapter("torch/"),
    "cudnn_gen.jax": lambda: adapter("jax/"),
    "cudnn_bindings": bindings,
    "cudnn-gen": command_line,
}


@pytest.mark.parametrize("surface", SURFACES)
def test_the_public_surface_is_as_promised(surface):
    actual, promised = set(SURFACES[surface]()), set(PROMISED[surface].strip().splitlines())
    gone = [f"gone or changed: {line}" for line in sorted(promised - actual)]
    new = [f"new, so promise it or make it private: {line}" for line in sorted(actual - promised)]
    if gone or new:
        pytest.fail("\n".join(gone + new), pytrace=False)


@pytest.mark.parametrize("major", cudnn_bindings.MAJORS)
def test_each_major_has_the_hand_written_names(major):
    cudnn = importlib.import_module(f"cudnn_bindings.v{major}")
    assert cudnn.RELEASE.startswith(f"{major}.")
    assert call_of(cudnn.check) == "(status, function)"
    assert cudnn.ffi.sizeof("cudnnStatus_t") == 4
    for name in cudnn_bindings.__all__:
        if name.endswith("Error"):
            assert getattr(cudnn, name) is getattr(cudnn_bindings, name)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_has_no_public_name_beside_its_exports(package):
    module = importlib.import_module(package)
    names = {name for name, value in vars(module).items() if not inspect.ismodule(value)}
    public = set(filter(is_public, names)) - {"annotations"}  # of `from __future__`
    assert public == set(getattr(module, "__all__", ()))


def test_every_other_module_is_private():
    names = {
        f"{package}/{path}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for package in PACKAGES
        for path in modules(package)
    }
    assert {name for name in names if "._" not in name} == {
        "cudnn_bindings",
        "cudnn_bindings.v7",
        "cudnn_bindings.v8",
        "cudnn_bindings.v8.backend",
        "cudnn_bindings.v9",
        "cudnn_bindings.v9.backend",
        "cudnn_codegen",
        "cudnn_gen",
        "cudnn_gen.jax",
        "cudnn_gen.math",
        "cudnn_gen.torch",
    }


def absolute_imports(node, lazily=False):
    """Each imported top-level name, and whether a function or a type checker alone imports it."""
    if isinstance(node, ast.Import):
        yield from ((each.name.partition(".")[0], lazily) for each in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield node.module.partition(".")[0], lazily
    elif isinstance(node, ast.FunctionDef):
        lazily = True
    for child in ast.iter_child_nodes(node):
        guarded = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
        yield from absolute_imports(child, lazily or (guarded and child in node.body))


def imports(package):
    return {
        (path, name, lazily)
        for path, tree in modules(package).items()
        for name, lazily in absolute_imports(tree)
        if name not in sys.stdlib_module_names
    }


def test_the_generator_imports_only_the_bindings_and_only_for_doctor():
    found = {each for each in imports("cudnn_codegen") if each[1] in {*PACKAGES, *FRAMEWORKS}}
    assert found == {("_cli/doctor.py", "cudnn_bindings", True)}


def test_the_bindings_need_only_cffi_and_never_their_own_name():
    found = imports("cudnn_bindings")
    assert {name for _, name, lazily in found if not lazily} <= {"cffi", "_cffi_backend"}
    assert {name for _, name, _ in found} <= {"cffi", "_cffi_backend", "typing_extensions", "cuda"}


def test_the_operations_import_the_bindings_but_not_the_generator():
    assert {name for _, name, _ in imports("cudnn_gen")} & set(PACKAGES) <= {
        "cudnn_bindings",
        "cudnn_gen",
    }


def test_importing_the_operations_imports_no_framework_and_loads_no_library():
    # An audit hook would miss `find_spec`, and `sys.modules` a framework that is not installed.
    program = """if True:
        import pathlib, sys

        class Witness:
            def find_spec(name, path=None, target=None):
                print("import", name.partition(".")[0])

        def mapped():
            maps = pathlib.Path("/proc/self/maps")
            return maps.exists() and "libcudnn" in maps.read_text()

        sys.meta_path.insert(0, Witness)
        import cudnn_gen
        assert not mapped()
        assert "cudnn_bindings._runtime.loader" not in sys.modules
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    imported = set(done.stdout.split())
    assert "cudnn_bindings" in imported
    assert not imported & {*FRAMEWORKS, "cuda", "cudnn_codegen"}


def test_deprecated_calls_stay_in_the_modules_that_say_why():
    """A call is named by its wrapper, its C name, or a class that only deprecated calls create."""
    marked = set()
    for name in dir(v9):
        if name != "lib" and hasattr(value := getattr(v9, name), "__deprecated__"):
            marked.add(name.replace("_", "").lower())
            if name.startswith("create_"):
                marked.add(name.removeprefix("create_").replace("_", ""))
            del value
    assert {"convolutionforward", "poolingdescriptor"} <= marked

    def named(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and str(node.value).startswith("cudnn"):
                yield node.value.removeprefix("cudnn")
            elif isinstance(node, ast.Attribute) and node.attr.startswith("cudnn"):
                yield node.attr.removeprefix("cudnn")
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("cudnn", "v9"):
                yield node.attr
            elif isinstance(node, ast.ImportFrom) and "cudnn_bindings" in (node.module or ""):
                yield from (each.name for each in node.names)

    found = {
        path: names
        for path, tree in modules("cudnn_gen").items()
        if (names := {name for name in named(tree) if name.replace("_", "").lower() in marked})
    }
    assert found.keys() == {
        "_lowering/deprecated.py",
        "_ops/activation/kernels.py",
        "_ops/batch_norm/kernels.py",
        "_ops/pool/lowering.py",
    }


PROMISED = {
    "cudnn_gen": """
RNN(cell, input_size, hidden_size, num_layers=1, *, bidirectional=False, bias=True, input_mode='linear', dropout=0.0, proj_size=0, cell_clip=None, batch_first=False, dtype='float32', algorithm='auto', seed=None, like=None, device=None)
RNN.__call__(x, hx=None, cx=None, *, lengths=None, weights=None, out=None, stream=None)
RNN.backward(dy, saved, *, dhy=None, dcy=None, keep_saved=False, param_beta=0.0, out=None, stream=None)
RNN.forward_train(x, hx=None, cx=None, *, lengths=None, weights=None, out=None, stream=None)
RNN.load_state_dict(state)
RNN.param(gate, source='recurrent', *, layer=0, direction='forward', kind='matrix', weights=None)
RNN.set_param(gate, source, value, *, layer=0, direction='forward', kind='matrix', weights=None)
RNN.state_dict(weights=None)
RNN.weights
AttentionGradients: tuple of dq, dk, dv, dbias
AttentionResult: tuple of y, saved
AttentionSaved
BatchNormGradients: tuple of dx, dscale, dbias, dresidual
BatchNormResult: tuple of y, saved
BatchNormSaved
BatchNormSaved.inv_std
BatchNormSaved.mean
BatchNormSaved.running_mean
BatchNormSaved.running_var
CTCLossResult: tuple of losses, dlogits
Candidate: tuple of engine, status, time, workspace, determinism, math
CudnnError: RuntimeError
DeviceArray
DeviceArray.__cuda_array_interface__
DeviceArray.__dlpack__(*, stream=None, **options)
DeviceArray.__dlpack_device__()
DeviceArray.__getitem__(index)
DeviceArray.copy_from(source, *, stream=None)
DeviceArray.device
DeviceArray.dtype
DeviceArray.ndim
DeviceArray.reshape(*shape)
DeviceArray.shape
DeviceArray.size
DeviceArray.strides
DeviceArray.to_numpy()
DropoutResult: tuple of y, saved
DropoutSaved
Engine: tuple of route, number, knobs
Fused
Fused.__call__(*args, out=None, stream=None, **kwargs)
Fused.explain(*args, **kwargs)
NormGradients: tuple of dx, dscale, dbias
NormResult: tuple of y, saved
NormSaved
NormSaved.inv_std
NormSaved.mean
NotSupportedError: CudnnError
OutOfMemoryError: CudnnError, MemoryError
Plan
Plan.__call__(*arrays, out=None, stream=None, **named)
Plan.candidates()
Plan.engine
RNNGradients: tuple of dx, dhx, dcx, dweights
RNNResult: tuple of y, hy, cy
RNNSaved
RNNSaved.algorithm
RNNTrainingResult: tuple of result, saved
Replay
Replay.__call__()
activation(x, kind, *, coefficient=None, alpha=1.0, beta=0.0, out=None, stream=None)
activation_backward(dy, kind, *, x=None, y=None, coefficient=None, alpha=1.0, beta=0.0, out=None, stream=None)
attention(q, k, v, *, scale=None, causal=False, window=None, bias=None, q_lengths=None, kv_lengths=None, out=None, stream=None)
attention_backward(dy, saved, *, bias_gradient=True, out=None, stream=None)
attention_train(q, k, v, *, dropout=0.0, seed=None, scale=None, causal=False, window=None, bias=None, q_lengths=None, kv_lengths=None, out=None, stream=None)
avg_pool(x, window, *, stride=None, padding=0, ceil_mode=False, count_include_pad=True, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
avg_pool_backward(dy, window, *, x, y=None, stride=None, padding=0, ceil_mode=False, count_include_pad=True, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
batch_norm_backward(dy, saved, *, alpha=1.0, beta=0.0, param_alpha=1.0, param_beta=0.0, out=None, stream=None)
batch_norm_infer(x, scale, bias, *, mean, var, eps=1e-05, mode='spatial', residual=None, activation=None, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
batch_norm_infer_backward(dy, x, scale, *, mean, var, eps=1e-05, mode='spatial', channel_axis=1, alpha=1.0, beta=0.0, param_alpha=1.0, param_beta=0.0, out=None, stream=None)
batch_norm_train(x, scale, bias, *, running_mean=None, running_var=None, momentum=0.1, eps=1e-05, mode='spatial', residual=None, activation=None, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
capture(function, *, warmup=1)
clear_caches(*, disk=False)
conv(x, w, bias=None, *, stride=1, padding=0, dilation=1, groups=1, flip=False, residual=None, activation=None, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
conv_backward_bias(dy, *, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
conv_backward_data(dy, w, x_shape, *, stride=1, padding=0, dilation=1, groups=1, flip=False, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
conv_backward_filter(dy, x, w_shape, *, stride=1, padding=0, dilation=1, groups=1, flip=False, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
conv_transpose(x, w, bias=None, *, output_padding=0, stride=1, padding=0, dilation=1, groups=1, flip=False, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
ctc_loss(logits, labels, lengths, label_lengths, *, blank=0, zero_infinity=False, out=None, stream=None)
dropout(x, p, *, seed=None, out=None, stream=None)
dropout_backward(dy, saved, *, out=None, stream=None)
fuse(function)
group_norm(x, groups, scale=None, bias=None, *, eps=1e-05, channel_axis=1, out=None, stream=None)
group_norm_backward(dy, saved, *, out=None, stream=None)
group_norm_train(x, groups, scale=None, bias=None, *, eps=1e-05, channel_axis=1, out=None, stream=None)
instance_norm(x, scale=None, bias=None, *, eps=1e-05, channel_axis=1, out=None, stream=None)
instance_norm_backward(dy, saved, *, out=None, stream=None)
instance_norm_train(x, scale=None, bias=None, *, eps=1e-05, channel_axis=1, out=None, stream=None)
layer_norm(x, scale=None, bias=None, *, axis=-1, eps=1e-05, out=None, stream=None)
layer_norm_backward(dy, saved, *, out=None, stream=None)
layer_norm_train(x, scale=None, bias=None, *, axis=-1, eps=1e-05, out=None, stream=None)
log_softmax(x, axis=-1, *, alpha=1.0, beta=0.0, out=None, stream=None)
log_softmax_backward(dy, y, axis=-1, *, alpha=1.0, beta=0.0, out=None, stream=None)
math.abs(x)
math.atan2(a, b)
math.cast(x, dtype)
math.ceil(x)
math.clip(x, low, high)
math.cos(x)
math.erf(x)
math.exp(x)
math.floor(x)
math.fmod(a, b)
math.log(x)
math.max(x, axis=None, keepdims=False)
math.maximum(a, b)
math.mean(x, axis=None, keepdims=False)
math.min(x, axis=None, keepdims=False)
math.minimum(a, b)
math.negative(x)
math.pow(a, b)
math.reciprocal(x)
math.rsqrt(x)
math.sigmoid(x)
math.sin(x)
math.softplus(x)
math.sqrt(x)
math.sum(x, axis=None, keepdims=False)
math.tan(x)
math.tanh(x)
math.where(condition, a, b)
matmul(a, b, bias=None, *, residual=None, activation=None, out=None, stream=None)
max_pool(x, window, *, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
max_pool_backward(dy, window, *, x, y=None, indices=None, stride=None, padding=0, dilation=1, ceil_mode=False, channel_axis=1, alpha=1.0, beta=0.0, out=None, stream=None)
options(**changes)
options and set_options take (tf32=False, deterministic=False, autotune=False, workspace_limit=None, replay=True)
plan(function, /, *args, engine=None, **kwargs)
rms_norm(x, scale=None, bias=None, *, axis=-1, eps=1e-05, out=None, stream=None)
rms_norm_backward(dy, saved, *, out=None, stream=None)
rms_norm_train(x, scale=None, bias=None, *, axis=-1, eps=1e-05, out=None, stream=None)
set_options(**changes)
softmax(x, axis=-1, *, algorithm='accurate', alpha=1.0, beta=0.0, out=None, stream=None)
softmax_backward(dy, y, axis=-1, *, alpha=1.0, beta=0.0, out=None, stream=None)
to_device(array, *, device=None, stream=None)
""",
    "cudnn_gen.jax": """
RNN(cell, input_size, hidden_size, num_layers=1, *, bidirectional=False, bias=True, input_mode='linear', dropout=0.0, proj_size=0, cell_clip=None, batch_first=False, dtype='float32', algorithm='auto')
RNN.__call__(weights, x, hx=None, cx=None, *, lengths=None, dropout_key=None)
RNN.init(key)
attention(q, k, v, *, scale=None, causal=False, window=None, bias=None, q_lengths=None, kv_lengths=None, dropout=0.0, dropout_key=None)
batch_norm(x, scale=None, bias=None, running_mean=None, running_var=None, *, training=True, momentum=0.1, eps=1e-05, residual=None, activation=None, mode='spatial', channel_axis=1)
conv(x, w, bias=None, *, stride=1, padding=0, dilation=1, groups=1, flip=False, residual=None, activation=None, channel_axis=1)
layer_norm(x, scale=None, bias=None, *, axis=-1, eps=1e-05)
rms_norm(x, scale=None, bias=None, *, axis=-1, eps=1e-05)
softmax(x, axis=-1)
""",
    "cudnn_gen.torch": """
BatchNorm2d(*args, **kwargs): torch.nn.BatchNorm2d
BatchNorm2d.forward(input)
BatchNorm3d(*args, **kwargs): torch.nn.BatchNorm3d
BatchNorm3d.forward(input)
GroupNorm(*args, **kwargs): torch.nn.GroupNorm
GroupNorm.forward(input)
LayerNorm(*args, **kwargs): torch.nn.LayerNorm
LayerNorm.forward(input)
RMSNorm(*args, **kwargs): torch.nn.RMSNorm
RMSNorm.forward(x)
attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False)
convert(model)
layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)
revert(model)
rms_norm(input, normalized_shape, weight=None, eps=None)
GRU(*args, algorithm='auto', **kwargs): torch.nn.GRU
GRU.flatten_parameters()
GRU.forward(input, hx=None)
LSTM(*args, algorithm='auto', **kwargs): torch.nn.LSTM
LSTM.flatten_parameters()
LSTM.forward(input, hx=None)
RNN(*args, algorithm='auto', **kwargs): torch.nn.RNN
RNN.flatten_parameters()
RNN.forward(input, hx=None)
batch_norm(x, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-05, *, residual=None, activation=None, mode='spatial', channel_axis=1)
conv(x, w, bias=None, *, stride=1, padding=0, dilation=1, groups=1, flip=False, residual=None, activation=None, channel_axis=1)
""",
    "cudnn_bindings": """
MAJORS
BadParamError: CudnnError
CudnnError: RuntimeError
ExecutionFailedError: CudnnError
InternalError: CudnnError
LibraryError: CudnnError
NotInitializedError: CudnnError
NotSupportedError: CudnnError
OutOfMemoryError: CudnnError, MemoryError
VersionError: CudnnError
load(path=None)
CudnnError.status
CudnnError.function
CudnnError.detail
v9.TensorDescriptor.borrow(pointer)
v9.TensorDescriptor.ptr
v9.TensorDescriptor.closed
v9.TensorDescriptor.close()
v9.TensorDescriptor.__enter__()
v9.Tensor.borrow(pointer)
v9.Tensor.finalized
v9.Tensor.set(attribute, attribute_type, elements)
v9.Tensor.get(attribute, attribute_type, count=None, *, kind=None)
v9.Tensor.finalize()
v9.Tensor.ptr
v9.Tensor.closed
v9.Tensor.close()
v9.Tensor.__enter__()
""",
    "cudnn-gen": """
diff --fail-on breaking|any
diff --format text|markdown|json|html (default text)
diff OLD NEW
doctor
fetch SOURCE
generate --check
generate --no-overlays
generate --out VALUE (required)
generate --overlay VALUE...
generate --strict
generate [SOURCE...]
model [SOURCE]
scan --baseline VALUE
scan --exclude VALUE...
scan --fail-on breaking|guarded|any (default breaking)
scan --format text|json|github|sarif (default text)
scan --from VALUE
scan --show-deprecated
scan --to VALUE (required)
scan --tracked
scan --write-baseline VALUE
scan -D VALUE...
scan PATH...
show SYMBOL
""",
}
