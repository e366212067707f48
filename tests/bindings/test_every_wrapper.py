"""What holds for each of the wrappers, with arguments made from its annotations.

Most need a GPU to succeed, so a spy of the same C type stands in for the one C function that a
wrapper ends in. It computes nothing: it records its arguments and returns a status.
"""

import dataclasses
import decimal
import enum
import importlib
import inspect
import re

import numpy as np
import pytest

from tests.bindings.support import in_c, wrappers

# The runtime makes these calls. The tests of lifetimes and of the backend API cover them.
INDIRECT = re.compile(r"cudnnDestroy|cudnnBackend(Create|Destroy|Finalize|[GS]etAttribute)")
LENGTH = 8


def narrowed(annotation):
    """The plainest type that an annotation allows."""
    plain = annotation.replace(" | PlainInt", "").replace("HostArray", "Sequence")
    return plain.replace("Integer", "int")


class Call:
    """A wrapper with arguments that it takes."""

    def __init__(self, cudnn, c_name, function):
        self.cudnn, self.c_name, self.function = cudnn, c_name, function
        self.memory = []
        parameters = inspect.signature(function).parameters.values()
        self.annotations = {each.name: narrowed(each.annotation) for each in parameters}
        self.arguments = {
            name: self.sample(annotation, name, 3 + index % 4)
            for index, (name, annotation) in enumerate(self.annotations.items())
        }

    def __call__(self, **changes):
        return self.function(**self.arguments | changes)

    def kind(self, name):
        """The class that a parameter's annotation names, through `Sequence` and `| None`."""
        word = re.match(r"(?:Sequence\[|_structs\.)?(\w+)", self.annotations[name])[1]
        return getattr(self.cudnn, word, word)

    def named(self, test):
        return [name for name in self.annotations if test(self.kind(name))]

    def refuses(self, error, name, value, match=None):
        many = self.annotations[name].startswith("Sequence")
        with pytest.raises(error, match=match or rf"^{name}\b"):
            self(**{name: [value] * LENGTH if many else value})
            pytest.fail(f"{self.c_name} took {value!r} for {name}")

    def sample(self, annotation, name, number):
        annotation = annotation.removesuffix(" | None").removeprefix("_structs.")
        if annotation.startswith("Sequence["):
            return [self.sample(annotation[9:-1], name, 1) for _ in range(LENGTH)]
        plain = {"int": number, "float": number + 0.5, "HostBuffer": bytearray(4)}
        if annotation in plain:
            return plain[annotation]
        if annotation in ("DevicePointer", "CudaObject"):
            self.memory.append(None)
            return 0x1000 * len(self.memory)
        if annotation == "object" or annotation.startswith("Callable"):
            return None
        kind = getattr(self.cudnn, annotation)
        if issubclass(kind, enum.Enum):
            return next(iter(kind))
        if dataclasses.is_dataclass(kind):
            return kind(**{f.name: self.sample(f.type, name, 1) for f in dataclasses.fields(kind)})
        return self.descriptor(kind, name)

    def descriptor(self, kind, name):
        cudnn = self.cudnn
        if kind.__name__ == "BackendDescriptor":
            by_name = {"execution_plan": "ExecutionPlan", "variant_pack": "VariantPack"}
            if name not in by_name:
                return cudnn.backend.Matmul()
            return self.unusable(getattr(cudnn.backend, by_name[name]))
        if kind.__name__ in ("Handle", "PersistentRNNPlan"):
            return self.unusable(kind)
        made = kind(*[0 for _ in inspect.signature(kind).parameters])
        if kind in (cudnn.TensorDescriptor, cudnn.FilterDescriptor):
            made.set_4d(0, 0, 2, 3, 4, 5)
        elif kind is cudnn.SeqDataDescriptor:
            made.set(cudnn.DataType.FLOAT, [2, 1, 1, 4], list(cudnn.SeqDataAxis), [2], None)
        return made

    def unusable(self, kind):
        """What only a GPU can make. No test lets it reach cuDNN."""
        self.memory.append(self.cudnn.ffi.new("char[]", 4096))
        return kind.borrow(self.memory[-1])


@pytest.fixture
def calls(cudnn):
    return [Call(cudnn, c_name, function) for c_name, function in wrappers(cudnn).items()]


@pytest.fixture
def spy(cudnn):
    """`with spy(c_name, status) as seen` records the arguments of that C function."""
    functions = importlib.import_module(f"{cudnn.__name__}._state")._c

    class Spy(pytest.MonkeyPatch):
        def __init__(self, c_name, status, read=lambda arguments: arguments):
            super().__init__()
            self.seen = []
            c_type = cudnn.ffi.typeof(getattr(cudnn.lib, c_name))
            record = lambda *arguments: self.seen.append(read(arguments)) or status  # noqa: E731
            self.setattr(functions, c_name, cudnn.ffi.callback(c_type, record))

        def __enter__(self):
            return self.seen

        def __exit__(self, *exception):
            self.undo()

    return Spy


def is_descriptor(kind):
    return hasattr(kind, "borrow")


def with_status(calls):
    return [
        each
        for each in calls
        if in_c(each.function).startswith("cudnnStatus_t") and not INDIRECT.match(each.c_name)
    ]


def c_parameters(call):
    declaration = re.search(r"\((.*)\)", in_c(call.function))[1]
    return re.findall(r"(\w+)(?:\[\d*\])?(?:,|$)", declaration)


def test_a_failure_is_raised_under_its_own_c_name(cudnn, calls, spy):
    for call in with_status(calls):
        with spy(call.c_name, cudnn.Status.BAD_PARAM), pytest.raises(cudnn.BadParamError) as caught:
            call()
        assert (caught.value.function, caught.value.status) == (call.c_name, cudnn.Status.BAD_PARAM)


def test_arguments_arrive_in_order_and_results_are_made(cudnn, calls, spy):
    ffi = cudnn.ffi

    def number(value):
        return int(ffi.cast("uintptr_t", value)) if isinstance(value, ffi.CData) else value

    for call in with_status(calls):
        # These would take charge of an object that the spy never made or never took.
        if re.match("cudnnCreate|cudnn[GS]etAlgorithmPerformance", call.c_name):
            continue
        with spy(call.c_name, 0) as seen:
            result = call()
        returns = call.function.__annotations__["return"].removeprefix("_structs.")
        assert (result is None) == (returns == "None"), call.c_name
        assert isinstance(result, getattr(cudnn, returns, object)), call.c_name
        arrived = iter(map(number, seen[-1]))
        for name, value in call.arguments.items():
            is_scalar_by_pointer = isinstance(value, float) and re.match(
                "alpha|beta|value|pad", name
            )
            if is_descriptor(value):
                assert number(value.ptr) in arrived, (call.c_name, name)
            elif isinstance(value, (int, float)) and not is_scalar_by_pointer:
                assert value in arrived, (call.c_name, name)


@pytest.mark.parametrize(("data_type", "c_type"), [("HALF", "float"), ("DOUBLE", "double")])
def test_blending_factors_follow_the_data_type(cudnn, calls, spy, data_type, c_type):
    blending = [each for each in calls if any(re.match("alpha|beta", n) for n in each.arguments)]
    assert len(blending) > 25
    for call in blending:
        for value in call.arguments.values():
            if isinstance(value, cudnn.TensorDescriptor):
                value.set_4d(0, cudnn.DataType[data_type], 2, 3, 4, 5)
            elif isinstance(value, cudnn.FilterDescriptor):
                value.set_4d(cudnn.DataType[data_type], 0, 2, 3, 4, 5)
        places = [i for i, name in enumerate(c_parameters(call)) if re.match("alpha|beta", name)]

        def read(arguments, places=places):
            return [cudnn.ffi.cast(f"{c_type} *", arguments[each])[0] for each in places]

        with spy(call.c_name, 0, read) as seen:
            call()
        assert seen == [[v for n, v in call.arguments.items() if re.match("alpha|beta", n)]]


def test_closed_and_wrong_descriptors_are_refused(cudnn, calls):
    other_major = importlib.import_module(f"cudnn_bindings.v{8 if cudnn.CUDNN_MAJOR == 9 else 9}")
    foreign = other_major.TensorDescriptor.__new__(other_major.TensorDescriptor)
    tried = 0
    for call in calls:
        for name in call.named(is_descriptor):
            kind = call.kind(name)
            closed = call.descriptor(kind, name)
            closed.close()
            wrong = cudnn.LRNDescriptor if kind is not cudnn.LRNDescriptor else cudnn.RNNDescriptor
            call.refuses(ValueError, name, closed, rf"^{name}\b.* is a closed ")
            for value in (wrong(), foreign, 0x1000):
                call.refuses(TypeError, name, value)
            if not call.annotations[name].endswith("| None"):
                call.refuses(TypeError, name, None)
            tried += 1
    assert tried > 400


def test_members_of_another_enum_are_refused(cudnn, calls):
    tried = 0
    for call in calls:
        for name in call.named(lambda kind: isinstance(kind, enum.EnumMeta)):
            wrong = cudnn.CUDNN_LSTM if call.kind(name) is not cudnn.RNNMode else cudnn.Status(0)
            for value in (wrong, 1.0, "FLOAT", None, True):
                call.refuses(TypeError, name, value, "must be a")
            tried += 1
    assert tried > 100


def test_ints_that_do_not_fit_are_refused(cudnn, calls, spy):
    tried = 0
    for call in with_status(calls):
        with spy(call.c_name, 0) as seen:
            for name in call.named(lambda kind: kind == "int"):
                # As a length, it is refused sooner, for exceeding the array that it measures.
                call.refuses((OverflowError, ValueError), name, 2**64, ".")
                call.refuses(TypeError, name, 2.5, ".")
                tried += 1
        assert not seen
    assert tried > 100


@pytest.mark.parametrize(
    "value", [np.float32(2.7), np.float16(2), np.array(2.7), decimal.Decimal("2.7")], ids=repr
)
def test_no_integer_parameter_or_field_truncates(cudnn, calls, spy, value):
    tried = 0
    for call in with_status(calls):
        with spy(call.c_name, 0) as seen:
            for name in call.named(lambda kind: kind == "int" or isinstance(kind, enum.EnumMeta)):
                call.refuses(TypeError, name, value)
                tried += 1
        assert not seen
    assert tried > 200
    for kind in filter(dataclasses.is_dataclass, (getattr(cudnn, n) for n in cudnn.__all__)):
        struct = calls[0].sample(kind.__name__, "", 1)
        for field in (each for each in dataclasses.fields(kind) if each.type == "int"):
            with pytest.raises(TypeError, match=rf"^{field.name} must be"):
                dataclasses.replace(struct, **{field.name: value})._to_c()


def test_host_arrays_are_no_device_pointers(cudnn, calls):
    tried = 0
    for call in calls:
        for name in call.named(lambda kind: kind == "DevicePointer"):
            call.refuses(TypeError, name, np.zeros(4), rf"^{name} is a host array")
            for value in (bytearray(4), [1.0], cudnn.ffi.new("float[4]"), 1.0, True):
                call.refuses(TypeError, name, value)
            for value in (-1, 2**64):
                call.refuses(OverflowError, name, value)
            if not call.annotations[name].endswith("| None"):
                call.refuses(TypeError, name, None)
            tried += 1
    assert tried > 250


def test_none_becomes_null_wherever_it_is_allowed(cudnn, calls, spy):
    for call in with_status(calls):
        optional = [
            name
            for name in call.named(lambda kind: kind == "DevicePointer" or is_descriptor(kind))
            if call.annotations[name].endswith("| None")
        ]
        if optional:
            with spy(call.c_name, 0) as seen:
                call()
                call(**dict.fromkeys(optional))
            before, after = (sum(each == cudnn.ffi.NULL for each in row) for row in seen)
            assert after - before == len(optional), call.c_name


def test_a_search_returns_records_with_enums_of_their_own(cudnn, spy):
    c_name = "cudnnGetConvolutionBackwardDataAlgorithm_v7"

    def fill(arguments):
        *_, count, results = arguments
        count[0] = 1
        results[0].algo, results[0].status, results[0].memory = 1, cudnn.Status.BAD_PARAM, 2**40

    with spy(c_name, 0, fill):
        (found,) = Call(cudnn, c_name, wrappers(cudnn)[c_name])()
    assert found.algo is cudnn.ConvolutionBwdDataAlgo.ALGO_1
    assert (found.status, found.memory) == (cudnn.Status.BAD_PARAM, 2**40)
    assert "algo=ConvolutionBwdDataAlgo.ALGO_1, status=Status.BAD_PARAM" in repr(found)
