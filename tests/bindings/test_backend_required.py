"""What a backend class's docstring calls required or optional is so."""

import re

import pytest

from cudnn_bindings import v9
from tests.bindings import test_backend_attributes as samples
from tests.bindings.support import header
from tests.bindings.test_docstrings import section


def marked(kind, word):
    return {name for name, text in section(kind, "Args").items() if f" {word}." in text}


def valid_keywords():
    """Of each class that can be finalized with no GPU."""
    for name, kind in samples.classes(v9.backend).items():
        if name not in samples.NEED_A_GPU:
            changes = samples.variants(v9, name)[0] | {"intermediates": None}
            keywords = {each.name: value for each, value in samples.settable(v9, kind, changes)}
            if finalizes(kind, keywords):
                yield kind, keywords


def finalizes(kind, keywords):
    try:
        kind(**keywords, finalize=True)
    except (v9.CudnnError, ValueError):
        return False
    return True


def without(keywords, names):
    return {name: value for name, value in keywords.items() if name not in names}


def test_the_library_finalizes_without_what_is_optional():
    tried = {kind: without(given, marked(kind, "Optional")) for kind, given in valid_keywords()}
    assert len(tried) > 30
    assert [kind for kind, keywords in tried.items() if not finalizes(kind, keywords)] == []


def test_the_library_or_its_header_demands_what_is_required():
    text = (header(9).parent / "cudnn_graph.h").read_text("utf-8")
    parts = re.split(r"\*\s+(?:- )?(CUDNN_ATTR_\w+)(?= \(|\n)", text)
    pairs = zip(parts[1::2], parts[2::2], strict=True)
    in_header = {getattr(v9, name, None) for name, about in pairs if "Required" in about}
    valid = dict(valid_keywords())
    unfounded = {
        f"{kind.__name__}.{name}"
        for kind in samples.classes(v9.backend).values()
        for name in marked(kind, "Required")
        if getattr(kind, name).key not in in_header
        and (kind not in valid or finalizes(kind, without(valid[kind], {name})))
    }
    assert unfounded == set()


def test_a_graph_with_a_mode_and_no_operations_is_refused_since_cudnn_crashes_on_it():
    with pytest.raises(ValueError, match="set ops before finalizing"):
        v9.backend.OperationGraph(mode=v9.BackendOperationGraphMode.CONV_FORWARD)
