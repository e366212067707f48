"""Everything in the bindings says what it is for, in our own words, and what it says is true."""

import enum
import inspect
import re
from collections import defaultdict

import pytest

from cudnn_bindings import v7, v8, v9
from cudnn_codegen._errors import Problems
from cudnn_codegen._overlay import read_overlays
from tests.bindings.support import header, in_c, wrappers

MAJORS = pytest.mark.parametrize("bindings", [v7, v8, v9], ids=lambda each: each.__name__[-2:])
LONGEST_SHARED_RUN = 6


def public(bindings):
    modules = [bindings, *filter(None, [getattr(bindings, "backend", None)])]
    found = (getattr(module, name) for module in modules for name in module.__all__)
    return [each for each in found if inspect.isfunction(each) or inspect.isclass(each)]


def section(documented, title):
    """What a Google-style section says of each name."""
    body = re.search(rf"(?ms)^{title}:\n(.*?)(?:\n\n|\Z)", inspect.getdoc(documented))
    items = re.split(r"\n(?=    \S)", body[1]) if body else []
    return {re.match(r"\s*(\w+)", each)[1]: " ".join(each.split()) for each in items}


def text_of(documented):
    return " ".join(documented.__doc__.split())


@MAJORS
def test_each_function_and_class_starts_with_a_sentence_of_its_own(bindings):
    by_summary = defaultdict(list)
    for each in public(bindings):
        summary = each.__doc__.partition("\n")[0]
        assert re.fullmatch(r"([A-Z]|cuDNN)\S* \S+ \S.*\.", summary), each
        assert len(summary) <= 100, each
        by_summary[summary].append(each.__name__)
    assert len(by_summary) > 300
    shared = [names for names in by_summary.values() if len(set(names)) > 1]
    # Only the revisions of one call may say the same.
    assert [e for e in shared if len({re.sub(r"_v\d$|_ex$", "", name) for name in e}) > 1] == []


@MAJORS
def test_every_parameter_and_field_is_described(bindings):
    for each in public(bindings):
        if hasattr(each, "_fields") or hasattr(each, "__dataclass_fields__"):
            described = section(each, "Attributes")
        elif "In C:" in each.__doc__ and not isinstance(each, enum.EnumMeta):
            described = section(each, "Args")
        else:
            continue
        if each.__name__ != "BackendDescriptor":  # whose constructor is the runtime's
            assert list(described) == list(inspect.signature(each).parameters), each
        assert not re.search(r"A value of the type|: In C,", text_of(each)), each
        if inspect.isfunction(each):
            assert ("Returns:" in each.__doc__) == (each.__annotations__["return"] != "None")


@MAJORS
def test_names_in_docstrings_exist(bindings):
    known = {"with", "lib", *dir(bindings), *vars(bindings.CudnnError(""))}
    for each in public(bindings):
        known |= {each.__name__, *dir(each), *getattr(each, "__members__", ())}
        known |= {*section(each, "Args"), *section(each, "Attributes")}
    wrong = {
        (each.__name__, name)
        for each in public(bindings)
        for path in re.findall(r"`([\w.]+)(?:\(\))?`", each.__doc__.partition("In C:")[0])
        for name in path.split(".")
        if name not in known
    }
    assert wrong == set()


@MAJORS
def test_optional_and_device_agree_with_the_signature(bindings):
    for function in wrappers(bindings).values():
        said = section(function, "Args")
        for name, parameter in inspect.signature(function).parameters.items():
            annotation = parameter.annotation
            assert ("Device memory" in said[name]) == annotation.startswith("DevicePointer")
            if not annotation.startswith("Sequence"):  # of descriptors, which may be for closing
                assert ("A host sequence" in said[name]) == annotation.startswith("HostArray")
            assert ("None" in said[name]) >= annotation.endswith("| None"), (function, name)
            assert ("Optional" in said[name]) <= annotation.endswith("| None"), (function, name)


def test_written_follows_const_but_for_the_listed_cases_and_is_the_same_in_every_major():
    against_c, answers = set(), defaultdict(set)
    for bindings in (v7, v8, v9):
        for c_name, function in wrappers(bindings).items():
            call = re.search(rf"_c\.{c_name}\((.*?)\)\n    \S", inspect.getsource(function), re.S)
            arguments = re.sub(r"\(\s*(\w+)[^()]*\)", r"<\1>", call[1]) if call else ""
            if "_arg.device<" not in arguments:
                continue
            arguments = re.sub(r"\([^()]*\)", "", arguments).strip().rstrip(",").split(",")
            declared = in_c(function).partition("(")[2].split(", ")
            for argument, c_parameter in zip(arguments, declared, strict=True):
                if device := re.search(r"_arg\.device<(\w+)>", argument):
                    written = "that is written" in section(function, "Args")[device[1]]
                    answers[c_name, device[1]].add(written)
                    if written == c_parameter.startswith("const"):
                        against_c.add(f"{function.__name__}.{device[1]}")
    assert len(answers) > 400
    assert [key for key, found in answers.items() if len(found) > 1] == []
    unused = {
        f"rnn_forward_{mode}_ex.{name}"
        for mode in ("training", "inference")
        for name in ("c_attn", "i_attn", "queries")
    }
    assert against_c == unused | {
        "rnn_backward_data_ex.dkeys",
        "ctc_loss.gradients",
        "dropout_backward.reserve_space",
        "long_fft_causal_conv1d_backward.reserve_space",
    }


@pytest.mark.parametrize(
    ("documented", "text"),
    [
        (v9.convolution_forward, "7.6.5 or earlier. Deprecated since cuDNN 9.0.0. Use `backend."),
        (v9.FilterDescriptor, "Deprecated since cuDNN 9.0.0. Use `backend.Tensor` instead."),
        (v9.query_runtime_error, "instead. That explains a failed call. It does not report an"),
        (v9.rnn_backward_weights_v8, "to `dweight_space`, so zero that first."),
        (v9.gnn_mha_simple_forward, "or three if there is a `score_weight`."),
        (v9.SeqDataDescriptor, "Use `RNNDataDescriptor` instead. It has no beam axis."),
        (v9.im2col, "It has no replacement."),
        (v8.rnn_forward_inference, "cuDNN 9.0.0 and later do not have it. Use `rnn_forward`"),
        (v9.backend_populate_cuda_graph, "VersionError: If the loaded cuDNN is older than 9.5.0."),
        (v9.DropoutDescriptor.set, "Optional: it may be None. `dropout_desc` keeps it alive."),
        (v9.DropoutDescriptor.set, "As the method `DropoutDescriptor.set`"),
        (v8.save_algorithm, "Host memory that is written."),
        (v8.restore_algorithm, "Host memory that is read."),
        (v9.ctc_loss, "A host sequence with at least `sum(label_lengths)` items."),
        (v9.backend.ExecutionPlan, "Required, unless `json_representation` is set."),
        (v9.backend.Tensor, "dimensions (Sequence[int]): The size of each axis. Required."),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_facts(documented, text):
    assert text in text_of(documented)


def test_since_agrees_with_the_headers_comments():
    """They date everything older than cuDNN 9 to 9.0.0."""
    text = "\n".join(path.read_text("utf-8") for path in header(9).parent.glob("cudnn*.h"))
    pattern = r"@since cuDNN (9\.[1-9]\d*\.\d+)\s*\*/\s*(?:[\w*]+\s+)*(cudnn\w+)\("
    dated = {name: release for release, name in re.findall(pattern, text)}
    ours = wrappers(v9)
    said = {
        name: re.search(r"Available since cuDNN ([\d.]+\d)", text_of(ours[name]))[1]
        for name in dated
    }
    assert len(dated) > 4
    assert said == dated


def runs(text):
    words = re.findall(r"[a-z0-9]+", text.lower())
    return set(zip(*(words[start:] for start in range(LONGEST_SHARED_RUN + 1)), strict=False))


@MAJORS
def test_no_run_of_our_words_stands_in_nvidias_comments(bindings):
    folder = header(bindings.CUDNN_MAJOR).parent
    text = "\n".join(path.read_text("utf-8") for path in sorted(folder.glob("cudnn*.h")))
    theirs = runs(" ".join(re.findall(r"/\*.*?\*/|//[^\n]*", text, re.S)))
    assert len(theirs) > 1000
    entries = read_overlays((), Problems()).docs
    ours = [each.text or "" for each in entries] + [t for each in entries for _, t in each.parts]
    # C names and release numbers are facts, which both must state alike.
    facts = re.compile(r"In C: `[^`]*`|CUDNN_\w+|since cuDNN [\d.]+")
    ours += [part for each in public(bindings) for part in facts.split(text_of(each))]
    assert {" ".join(run) for each in ours for run in runs(each) & theirs} == set()
