"""The overlays agree with what the newest headers' comments say, but for the listed exceptions."""

import re
from dataclasses import replace

import pytest

from cudnn_bindings import v9
from cudnn_codegen._bind.ctypes import LIBRARY_PROPERTY, Kind
from cudnn_codegen._bind.roles import classify
from cudnn_codegen._bind.scope import Scope
from cudnn_codegen._errors import Problems
from cudnn_codegen._overlay import read_overlays
from cudnn_codegen._parse import parse_header
from tests.bindings.support import header

DIRECTION_EXCEPTIONS = {
    "passed by value, though the object behind it changes": """
        cudnnBackendPopulateCudaGraph.graph cudnnBackendUpdateCudaGraph.graph
        cudnnMakeFusedOpsPlan.plan""",
    "scratch space is marked as an input, but is written": """
        cudnnCTCLoss.workspace cudnnConvolutionBackwardData.workSpace
        cudnnConvolutionBackwardFilter.workSpace cudnnConvolutionForward.workSpace
        cudnnConvolutionBiasActivationForward.workSpace
        cudnnFindConvolutionBackwardDataAlgorithmEx.workSpace
        cudnnFindConvolutionBackwardFilterAlgorithmEx.workSpace
        cudnnFindConvolutionForwardAlgorithmEx.workSpace
        cudnnLongFFTCausalConv1dForward.workspace cudnnLongFFTCausalConv1dBackward.workspace""",
    "state that an earlier call wrote; C does not promise to leave it alone": """
        cudnnDropoutBackward.reserveSpace cudnnLongFFTCausalConv1dBackward.reserveSpace
        cudnnRestoreDropoutDescriptor.states""",
    "an input only in that it must exist, and the wrapper creates it": """
        cudnnDeriveBNTensorDescriptor.derivedBnDesc cudnnInitTransformDest.destDesc
        cudnnDeriveNormTensorDescriptor.derivedNormMeanVarDesc
        cudnnDeriveNormTensorDescriptor.derivedNormScaleBiasDesc""",
    "unused, so always NULL": "cudnnQueryRuntimeError.tag",
    "the setter only reads it": "cudnnSetRNNDataDescriptor.paddingFill",
}
TYPE_EXCEPTIONS = {
    "one for each knob, tensor or intermediate, so a list": """
        ENGINE_KNOB_INFO ENGINE_LAYOUT_INFO ENGINECFG_INTERMEDIATE_INFO""",
    "a blending factor is one number": """
        OPERATION_CONVOLUTION_FORWARD_ALPHA OPERATION_CONVOLUTION_FORWARD_BETA
        OPERATION_CONVOLUTION_BWD_DATA_ALPHA OPERATION_CONVOLUTION_BWD_DATA_BETA
        OPERATION_CONVOLUTION_BWD_FILTER_ALPHA OPERATION_CONVOLUTION_BWD_FILTER_BETA""",
    "one tensor in all earlier releases; the generic set takes several": """
        OPERATION_REDUCTION_XDESC OPERATION_REDUCTION_YDESC""",
    "the enumerator is spelled NAN_PROPOGATION": "RESAMPLE_NAN_PROPAGATION",
    "the library takes a size for each axis": "OPERATION_BLOCK_SCALE_DEQUANTIZE_BLOCK_SIZE",
    "text is an array of characters": "DEVICEPROP_JSON_REPRESENTATION",
}


def listed(exceptions):
    assert all(exceptions.keys()), "every exception needs its reason"
    return {name for names in exceptions.values() for name in names.split()}


@pytest.fixture(scope="module")
def text():
    files = sorted(header(9).parent.glob("cudnn*.h"))
    return "\n".join(path.read_text("utf-8") for path in files if "_v9" not in path.name)


@pytest.fixture(scope="module")
def parameters():
    """Each parameter with its role, by `function.parameter`."""
    api, problems = parse_header(header(9)), Problems()
    api = replace(api, enums=(*api.enums, LIBRARY_PROPERTY))
    scope = Scope(api, read_overlays([], problems), {}, problems)
    return {f"{f.name}.{p.c_name}": p for f in api.functions for p in classify(scope, f)}


@pytest.fixture(scope="module")
def documented(text, parameters):
    """The direction, if there is one, and the description of each documented parameter."""
    found = {}
    # A one-line comment may stand between a function and its own.
    pattern = r"/\*((?:(?!\*/).)*)\*/\s*(?:/\*[^\n]*\*/\s*)?(?:[\w*]+\s+)*(cudnn\w+)\("
    for comment, function in re.findall(pattern, text, re.S):
        for entry in re.split(r"\n \*\s*(?=@|\n)|\n \*   (?=\w+ +- )", comment):
            entry = " ".join(entry.replace("\n *", " ").split())
            if match := re.match(r"@param\[([a-z, ]+)\] (\w+)(.*)|(\w+) - (.*)", entry):
                name = f"{function}.{match[2] or match[4]}"
                if name in parameters:
                    found[name] = match[1], match[3] or match[5] or ""
    return found


def directions_that_fit(parameter):
    if parameter.role.startswith("out") or parameter.role in ("created", "borrowed", "filled"):
        return {"out"}
    if parameter.role == "device":
        return {"in"} if parameter.kind.const else {"out", "in,out"}
    return {"in"}


def is_set_in_place(name, parameter, parameters):
    """The descriptor that a setter or destroyer acts on, which is marked in every way."""
    function = name.partition(".")[0]
    first = next(each for key, each in parameters.items() if key.startswith(f"{function}."))
    acts = re.search("Set|Destroy|Restore|Finalize", function)
    return acts and parameter is first and parameter.kind.kind is Kind.HANDLE


def test_directions(text, parameters, documented):
    marked = {name: mark.replace(" ", "") for name, (mark, _) in documented.items() if mark}
    assert len(marked) == text.count("@param[")
    differing = {
        name
        for name, mark in marked.items()
        if mark not in directions_that_fit(parameters[name])
        and not is_set_in_place(name, parameters[name], parameters)
    }
    assert differing == listed(DIRECTION_EXCEPTIONS)


def test_null_is_taken_where_it_is_documented(parameters, documented):
    allows = re.compile(
        r"(?i:may|can) be\s+NULL|(?<!non-)NULL (for|to|if|iff|when)\b|[Oo]ptionally"
    )
    optional = {
        name
        for name, (_, about) in documented.items()
        if allows.search(about) and parameters[name].role in ("device", "array")
    }
    assert len(optional) > 40
    assert {name for name in optional if not parameters[name].rule.nullable} == set()


def test_host_and_device(parameters, documented):
    on_device = re.compile(r"(device|GPU) (memory|array|buffer)|\(device\b", re.I)
    on_host = re.compile(r"(host|CPU) (memory|array|buffer)|\(host\b", re.I)
    pointers = {n: about for n, (_, about) in documented.items() if parameters[n].kind.depth == 1}
    device = {name for name, about in pointers.items() if on_device.search(about)}
    host = {name for name, about in pointers.items() if on_host.search(about)}
    assert len(device) > 100 and host
    assert {name for name in device if parameters[name].role != "device"} == set()
    assert {name for name in host if parameters[name].role == "device"} == set()


def documented_attribute_types(text):
    """Both forms: the types in brackets after the name, or in a list some lines below it."""
    inline = re.findall(r"- (CUDNN_ATTR_\w+)[\s*]*\((CUDNN_TYPE_[^)]*)\)", text)
    below = re.findall(
        r"\* +(CUDNN_ATTR_\w+)\n(?:\s*\* {4,}(?!- CUDNN_TYPE_).*\n)*\s*\* +- (CUDNN_TYPE_.*)", text
    )
    return dict(inline + below)


def test_backend_attribute_types(text):
    classes = [getattr(v9.backend, name) for name in v9.backend.__all__]
    attributes = {key: each for kind in classes for key, each in kind._attributes.items()}
    differing, compared = set(), 0
    for name, about in documented_attribute_types(text).items():
        if (attribute := attributes.get(getattr(v9, name, None))) is None:
            continue
        compared += 1
        ours = {v9.backend._SCHEMA.attribute_type(kind).name for kind, _ in attribute.types}
        theirs = set(re.findall(r"CUDNN_TYPE_(\w+)", about))
        first, many = attribute.types[0]
        kind = getattr(getattr(v9.backend, first, None), "_type", None)
        kinds = re.findall(r"CUDNN_BACKEND_(\w+_DESCRIPTOR)", about)
        single = re.search(r"\b(1|one) element\b|^CUDNN_TYPE_\w+$", about) is not None
        if not theirs <= ours or many == single or (kind and kinds and kind.name not in kinds):
            differing.add(name.removeprefix("CUDNN_ATTR_"))
    assert compared > 250
    assert differing == listed(TYPE_EXCEPTIONS)
