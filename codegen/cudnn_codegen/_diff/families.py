"""The part of cuDNN that a symbol belongs to, going by its name."""

import re

from .._model.symbols import Symbol, Tag

_OTHER = "Core"
# The first match wins.
_PATTERNS = {
    "Graph API": r"backend|pointwise|resample|signal|genstats|bnfinalize|rng|moe|fraction"
    r"|cudagraph|executionplan|numerical_note|cudnnpaddingmode",
    "Status codes": r"status|error|errquery|runtimetag",
    "Versions": r"version|_(major|minor|patch|patchlevel)$|_sm_",
    "RNN": r"rnn|forwardmode|directionmode|wgradmode",
    "Attention": r"attn|seqdata",
    "CTC loss": r"ctc|lossnorm",
    "Graph networks": r"gnn",
    "Fused operations": r"fusedops",
    "Convolution": r"conv|filter|im2col|reorder",
    "Algorithm descriptors": r"algorithm(?!_t)|cudnnalgorithm",
    "Normalization": r"norm|lrn|_bn_|derivebn",
    "Pooling": r"pooling",
    "Activation": r"activation|softmax",
    "Dropout": r"dropout",
    "Spatial transformer": r"spatialt|sampler",
    "Tensors": r"tensor|transform|reduc|indices|folding|datatype|dim_max",
}
_COMPILED = {family: re.compile(pattern) for family, pattern in _PATTERNS.items()}


def family_of(symbol: Symbol) -> str:
    if symbol.kind == "header":
        return "Headers"
    declared = symbol.declaration
    declared = declared.owner if isinstance(declared, Tag) else declared
    name = ((symbol.enum and symbol.enum.name) or declared.name).lower()
    return next((family for family, pattern in _COMPILED.items() if pattern.search(name)), _OTHER)
