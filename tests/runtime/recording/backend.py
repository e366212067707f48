"""The backend's heuristics and plans. Tensors, operations and graphs are cuDNN's own."""

import enum
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from .gpu import Engine, Gpu
from .launches import extent
from .library import DTYPES


class Graph(list):
    """A dict for each operation, with its `kind` and all that was set on it."""

    def __init__(self, descriptor):
        super().__init__(_described(each) for each in descriptor.ops)
        self.descriptor = descriptor


@dataclass(eq=False)
class Plan:
    engine: Engine
    graph: list = field(repr=False)
    destroyed: bool = False
    is_loaded: bool = False  # from its JSON

    def arguments(self, library, pack):
        """Each tensor's pointer or value. "x" is the first operation's x, "1.b" the second's b."""
        gpu, named = Gpu.current, {}
        addresses = dict(zip(pack["UNIQUE_IDS"], pack["DATA_POINTERS"], strict=True))
        for index, operation in enumerate(self.graph):
            results = operation.keys() & {"dx", "dw"} or {"y", "c"}
            for role, tensor in operation.items():
                if not _is_in_pack(tensor):
                    continue
                address, dtype = addresses[tensor["unique_id"]], DTYPES[tensor["data_type"]]
                name = f"{index}.{role}" if index else role
                if tensor.get("is_by_value"):
                    named[name] = library.read(address, dtype)
                    continue
                if address % tensor["byte_alignment"]:
                    gpu.fault(f"{name} is less aligned than its plan was promised")
                span = extent(tensor["dimensions"], tensor["strides"], np.dtype(dtype).itemsize)
                reads = role not in results or bool(operation.get("beta"))
                named[name] = gpu.pointer(
                    address, span, reads=reads, writes=role in results, dtype=dtype
                )
        if size := self.engine.workspace:
            (address,) = pack.get("WORKSPACE", [0])
            named["workspace"] = gpu.pointer(address, (0, size), reads=False, writes=True)
        return named


def _is_in_pack(value):
    return isinstance(value, dict) and value["kind"] == "Tensor" and not value.get("is_virtual")


def _described(value):
    if isinstance(value, enum.Enum):
        return value.name
    if not hasattr(value, "_attributes"):
        return value
    described = {"kind": type(value).__name__.removeprefix("Operation")}
    for attribute in value._attributes.values():
        if attribute.is_set(value):
            items = tuple(map(_described, value._retained[attribute.key].items))
            described[attribute.name] = items if attribute.types[0][1] else items[0]
    return described


def install(cudnn):
    library = cudnn.lib

    def config(engine, graph):
        return SimpleNamespace(
            scripted=(engine, graph),
            workspace_size=engine.workspace,
            engine=SimpleNamespace(
                global_index=engine.number,
                numerical_note=[cudnn.BackendNumericalNote[each] for each in engine.notes],
                behavior_note=[cudnn.BackendBehaviorNote.RUNTIME_COMPILATION] * engine.compiles,
            ),
            knob_choices=[
                SimpleNamespace(knob_type=cudnn.BackendKnobType[name], knob_value=value)
                for name, value in engine.knobs
            ],
        )

    class EngineHeuristics:
        def __init__(self, *, mode, operation_graph):
            graph = Graph(operation_graph)
            engines = Gpu.current.heuristics(graph, mode.name)
            self._results = [config(each, list(graph)) for each in engines]

        def get(self, attribute, attribute_type, count=None):
            assert attribute == cudnn.CUDNN_ATTR_ENGINEHEUR_RESULTS
            Gpu.current.fetched.append(len(results := self._results[:count]))
            return results

    def numbered(*, operation_graph, global_index):
        graph = Graph(operation_graph)
        for each in Gpu.current.heuristics(graph, "FALLBACK"):
            if each.number == global_index:
                return config(each, list(graph))
        return cudnn.check(cudnn.Status.NOT_SUPPORTED, "cudnnBackendFinalize")

    class ExecutionPlan:
        _plan = None

        def __init__(self, *, engine_config=None, json_representation=None, handle=None):
            saved = Gpu.current.saved_plans
            if engine_config is None and json_representation not in saved:
                cudnn.check(cudnn.Status.BAD_PARAM, "cudnnBackendFinalize")
            engine, graph = engine_config.scripted if engine_config else saved[json_representation]
            cudnn.check(cudnn.Status[engine.refuses or "SUCCESS"], "cudnnBackendFinalize")
            self._gpu, self._plan, address = (
                Gpu.current,
                Plan(engine, graph, is_loaded=engine_config is None),
                next(library.addresses),
            )
            self._gpu.plans.append(self._plan)
            library.objects[address] = self._plan
            self.ptr, self.workspace_size = cudnn.ffi.cast("void *", address), engine.workspace

        @property
        def json_representation(self):
            text = f'{{"plan": {len(self._gpu.saved_plans)}}}'
            self._gpu.saved_plans[text] = self._plan.engine, self._plan.graph
            return text

        def __del__(self):
            if self._plan:
                self._plan.destroyed = True

    cudnn.backend.Engine, cudnn.backend.EngineConfig = numbered, lambda *, engine: engine
    EngineHeuristics.real = cudnn.backend.EngineHeuristics
    cudnn.backend.EngineHeuristics, cudnn.backend.ExecutionPlan = EngineHeuristics, ExecutionPlan
