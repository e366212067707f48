"""A user's own overlays: what they can change, and how each mistake is reported."""

import ast
import codecs
import inspect
import re
import shutil
from dataclasses import replace

import pytest

from cudnn_codegen import _history
from cudnn_codegen._model.json_format import to_json
from cudnn_codegen._overlay.schema import Role, keys_of
from cudnn_codegen._sources import resolve
from tests.codegen.generator_support import (
    DATA,
    PINNED,
    ROOT,
    generate,
    imported,
    proposed_overlay,
    snapshot,
    tiny_header,
    written,
)

TOY = "cudnnStatus_t cudnnToy(int n, const int *sizes, void *y);\n"
TOY_OVERLAY = """\
# Größe
functions:
  cudnnToy:
    parameters:
      sizes: {role: array, length: n}
      y: device
"""

# After `#`, what the error on that line says.
MISTAKES = """\
functoins: {}  # unknown key 'functoins'. Did you mean functions?
words:
  no_such: words  # no name in any release has the words
  ork_spa: x  # no name in any release has the words
  dim_a: Dims  # write words in lower case
functions:
  cudnnSoftmaxFoward: {}  # matches no function in any release. Did you mean cudnnSoftmaxForward
  cudnnNo*Such: {}  # matches no function
  a-b: {}  # is no pattern
  cudnnGetVersion: {name: get_property}  # get_property would stand for two things
  cudnnGetVersion: {}  # duplicate key 'cudnnGetVersion'; merge it with the one on line 10
  cudnnGetCudartVersion: {name: len}  # need the name len
  cudnnGetMaxDeviceVersion: {method: newest}  # cannot have this `method`
  cudnnGetErrorString: {name: Text}  # must start with a lower-case letter
  cudnnSetStream: {method: close}  # cannot have this `method`
  cudnnGetStream: {delegate: get}  # is for the built-in overlays
  cudnnNoSuch: {doc: Text.}  # matches no function
  cudnnDestroy: {doc: [a]}  # a `doc` is text
  cudnnCreate: {doc: "C:\\apps"}  # has the control character '\\x07'
  cudnnIm2Col: {docs: Text.}  # Did you mean doc?
  cudnnAddTensor: {parameters: {nope: {doc: Text.}}}  # matches no parameter of this function
  cudnnGetProperty: [a]  # expected `key: value` pairs
  cudnnSoftmaxForward:
    parameters:
      nope: device  # matches no parameter of this function
      x: devise  # Did you mean device
      y: {role: device, length: 3}  # the role `device` takes no `length`
      mode: device  # is `cudnnSoftmaxMode_t`, which the role `device` does not fit
      algo: {nullable: true}  # takes no `nullable`
      alpha: {data_type: yDesc.nbDims}  # which cudnnGetTensorNdDescriptor does not return
      beta: {data_type: handle}  # of the type Handle where DataType belongs
      xDesc: {kind: CUDNN_BACKEND_TENSOR_DESCRIPTOR}  # is for backend descriptors
  cudnnSetTensor4dDescriptor:
    parameters:
      n: {default: 1 +}  # cannot read '1 +'
      c: {default: len(n)}  # where a list belongs
      h: {default: cudnnGetVersion(n)}  # calls cudnnGetVersion with (int), not ()
      w: {role: computed, value: w}  # depends on itself
      format: {flags: AttnMode}  # does not fit
      dataType: {name: format}  # format would stand for two things
  cudnnSetTensorNdDescriptor:
    parameters:
      dimA: {capacity: 3}  # which takes no `capacity`
      strideA: host  # so it needs `length`
  cudnnGetTensorNdDescriptorX cudnnGetFilterNdDescriptor: {}  # matches no function
  cudnnGetPoolingNdDescriptor:
    parameters:
      strideA: {capacity: nbDims}  # has no value to read at that point
  cudnnScaleTensor:
    parameters:
      yDesc: destroyed  # a destructor takes only that
  cudnnBackendExecute:
    parameters:
      variantPack: filled  # cannot make one
  cudnnBackendFinalize:
    parameters:
      descriptor: {nullable: true}  # is handled by the runtime
structs:
  cudnnNone_t: {doc: Text.}  # matches no struct
  cudnnDebug_t: {fields: {nope: {doc: Text.}}}  # matches no field
  cudnnFraction_t:
    fields:
      numerator: device  # does not fit numerator
enums:
  cudnnNone_t: {doc: Text.}  # matches no enum
  cudnnStatus_t: {doc: Even what the runtime knows takes a doc.}
  cudnnDataType_t: {name: Dtype}  # the runtime depends on cudnnDataType_t
  cudnnRNNMode_t: {name: Status}  # Status would stand for two things
  cudnnPoolingMode_t: {prefixes: CUDNN_POOL_}  # matches no enumerator
  cudnnMathType_t: {members: {CUDNN_FMA_MATH: real}}  # must start with an upper-case letter
  cudnnSoftmaxMode_t: {members: {CUDNN_SOFTMAX_MODE_*: ONE}}  # ONE would stand for two things
flags:
  Nothing: {doc: Text.}  # matches no flags class
  Tiny: {macros: CUDNN_LRN_MIN_K}  # is no mask
  Empty: {}  # needs `macros`
handles:
  cudnnNone_t: {doc: Text.}  # matches no handle type
  cudnnDropoutDescriptor_t: {getter: cudnnGetVersion}  # must take only a cudnnDropoutDescriptor_t
backend:
  CUDNN_BACKEND_NONE_DESCRIPTOR: {doc: Text.}  # matches no backend descriptor type
  CUDNN_BACKEND_RNG_DESCRIPTOR: {attributes: {NOPE: {doc: Text.}}}  # matches no attribute
  CUDNN_BACKEND_ENGINE_DESCRIPTOR: {name: Motor}  # keep its name
  CUDNN_BACKEND_ENGINECFG_DESCRIPTOR: {needs_one_of: motor}  # motor, which is no attribute
  CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    attributes:
      COLOUR: INT64  # matches no attribute
      UNIQUE_ID: INT65  # matches no type or class
      STRIDES: {name: dimensions}  # two attributes are dimensions
      IS_VIRTUAL: {binary: true}  # is for the type CHAR
backend_types:
  INT64: cudnnHandle_t  # matches no enum or struct
replacements:
  cudnnRNNForwardInference: cudnnNothing  # matches no symbol
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return written(tmp_path_factory.mktemp("model") / "9.json", to_json(_history.api(PINNED)))


@pytest.fixture
def toy(tmp_path):
    """Generates from a tiny header and an overlay's text or bytes."""

    def with_overlay(content):
        overlay = tmp_path / "my övérlay.yaml"
        overlay.write_bytes(content.encode() if isinstance(content, str) else content)
        return generate(tiny_header(tmp_path, TOY), "--overlay", overlay, out=tmp_path / "out")

    return with_overlay


def test_every_mistake_is_shown_at_once_with_its_file_and_line(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "overlays/core.yaml", MISTAKES)  # as a built-in one is called
    outcome = generate(model, "--overlay", "overlays/core.yaml", "--overlay", "gone", out="out")
    assert (outcome.status, outcome.out) == (2, "")
    assert not (tmp_path / "out").exists()
    _, unreadable, *lines = outcome.err.splitlines()
    assert unreadable.startswith("cannot read gone")
    said = {}
    for line in lines:
        number, text = re.fullmatch(r"overlays/core\.yaml:(\d+): (.*)", line).groups()
        said[int(number)] = f"{said.get(int(number), '')}{text}\n"
    expected = {n: line.partition("# ")[2] for n, line in enumerate(MISTAKES.splitlines(), 1)}
    wrong = {
        number: (text, said.get(number))
        for number, text in expected.items()
        if text not in said.get(number, "") or (number in said and not text)
    }
    assert wrong == {}


def test_an_entry_that_breaks_a_built_in_one_is_an_error(model, tmp_path):
    text = "functions:\n  cudnnSetFilterNdDescriptor:\n    parameters:\n"
    overlay = written(tmp_path / "mine.yaml", text + "      nbDims: {role: computed, value: 4}")
    outcome = generate(model, "--overlay", overlay, out=tmp_path / "out")
    assert outcome.status == 2
    assert "mine.yaml:2: your overlay costs cudnnSetFilterNdDescriptor its wrapper" in outcome.err


def test_overlays_stack_on_the_built_in_ones_in_order(model, tmp_path):
    first = """
    words: {nb_dims: rank}
    functions:
      cudnnSoftmaxForward: {name: first, parameters: {x: {name: logits}}}
      cudnnGetTensorSizeInBytes: {method: nbytes}
      cudnnRNNForwardInference: {name: only_in_other_releases}
    enums:
      cudnnRNNMode_t: {name: Cell, members: {CUDNN_LSTM: LONG_SHORT}}
    backend:
      CUDNN_BACKEND_TENSOR_DESCRIPTOR: {attributes: {DIMENSIONS: {name: shape}}}
    """
    second = "functions: {cudnnSoftmaxForward: {name: softmax, parameters: {x: {nullable: true}}}}"
    files = [written(tmp_path / f"{n}.yaml", text) for n, text in enumerate([first, second])]
    outcome = generate(model, "--strict", *(f"--overlay={e}" for e in files), out=tmp_path / "out")
    assert (outcome.status, outcome.err) == (0, "")
    cudnn = imported(tmp_path / "out", 9)
    assert inspect.signature(cudnn.softmax).parameters["logits"].annotation.endswith("| None")
    assert cudnn.TensorDescriptor.nbytes is cudnn.get_tensor_size_in_bytes
    assert (cudnn.Cell.LONG_SHORT, cudnn.Cell.RELU) == (2, 0)
    assert "rank" in inspect.signature(cudnn.set_tensor_transform_descriptor).parameters
    assert {"shape", "strides"} <= inspect.signature(cudnn.backend.Tensor).parameters.keys()


def test_an_overlay_may_be_saved_in_any_usual_way(toy, tmp_path):
    assert toy(TOY_OVERLAY).status == 0
    clean = snapshot(tmp_path / "out")
    assert b"def toy(sizes: HostArray[Integer], y: DevicePointer)" in clean["v12/_core.py"]
    for content in (
        TOY_OVERLAY.replace("\n", "\r\n").encode("utf-8-sig"),
        TOY_OVERLAY.encode("utf-16"),
        TOY_OVERLAY.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TOY_OVERLAY.encode("utf-16-be"),
        f"---\n{TOY_OVERLAY}".encode("latin-1"),
    ):
        assert toy(content).status == 0
        assert snapshot(tmp_path / "out") == clean


def test_an_overlay_may_use_anchors_and_tags(toy, tmp_path):
    assert toy(TOY_OVERLAY).status == 0
    clean = snapshot(tmp_path / "out")
    text = """%YAML 1.1
---
format: !!int 1
words: &a {}
enums: *a
functions:
  ? cudnnToy
  : parameters: {sizes: {role: &a array, length: &a n}, *a : {}, y: !role device}
...
"""
    assert toy(text).status == 0
    assert snapshot(tmp_path / "out") == clean


@pytest.mark.parametrize("content", ["", "# Nothing yet.", "---", "functions:"])
def test_an_overlay_may_be_empty(toy, content):
    assert toy(content).status == 0


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"##\0", ":1: not YAML: it has the character '\\x00'. Save it as"),
        ("functions:\n\tcudnnToy: {}", ":2: not YAML: it has a tab. Use plain spaces"),
        ("functions:\n  cudnnToy:\xa0\n    name: x", "a no-break space. Use plain spaces"),
        ("functions:\n  *Toy: {}", ":2: the alias *Toy has no anchor"),
        ("functions: {}\n---\nwords: {}", "one YAML document"),
        ("format: 2\nnews: {}", ":1: this cudnn-gen reads overlay format 1; upgrade"),
        ("# A list.\n- a", ":2: expected `key: value` pairs"),
        ("replacements:\n  cudnnToy:\n  - a\n  - b-c", ":4: 'b-c' is no name"),
        ("a: &a [*a]", "has no anchor"),
        ("[" * 33 + "]" * 33, "deeper than the limit of 32"),
        ("{a: " * 100_000, "nest"),
        (ALIASES, "past the limit of 1,048,576"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100_000}]", "past the limit of 1,048,576"),
        ("#" * (2**20 + 1), "larger than the limit of 1 MiB"),
        (TOY_OVERLAY.replace("length: n", f"length: '{'(' * 199}n'"), ":5: cannot read"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_is_no_overlay_or_is_past_a_limit_is_refused(toy, content, message):
    outcome = toy(content)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_a_faulty_value_causes_no_error_of_its_entry(toy):
    (line,) = toy("enums: {cudnnStatus_t: {doc: []}}").err.splitlines()
    assert "a `doc` is text" in line


def test_overlay_text_never_becomes_code(toy, tmp_path):
    code = '\'print("""injected""")\''
    entries = [f"{{{key}: {code}}}" for key in sorted(set().union(*map(keys_of, Role)))]
    lines = [
        *(f"functions: {{cudnnToy: {{parameters: {{n: {entry}}}}}}}" for entry in entries),
        *(f"functions: {{cudnnToy: {{{key}: {code}}}}}" for key in ("name", "method", "needs")),
        f"words: {{sizes: {code}}}",
        f"flags: {{{code}: {{macros: CUDNN_MAJOR}}}}",
        f"backend_types: {{{code}: cudnnDataType_t}}",
        f"backend: {{CUDNN_BACKEND_TENSOR_DESCRIPTOR: {{attributes: {{STRIDES: {code}}}}}}}",
        "functions: {cudnnToy: {parameters: {n: {default: 'exit(1)'}, sizes y: device}}}",
        "functions: {cudnnToy: {parameters: {n: {default: n.__class__}, sizes y: device}}}",
        "functions: !!python/object/apply:print [injected]",
    ]
    files = [written(tmp_path / f"{n}.yaml", line) for n, line in enumerate(lines)]
    options = [f"--overlay={each}" for each in files[:-3]]
    outcome = generate(tiny_header(tmp_path, TOY), *options, out=tmp_path / "out")
    assert [each.name for each in files[:-3] if f"{each}:1: " not in outcome.err] == []
    for line in lines[-3:]:
        assert toy(line)[:2] == (2, "")


def test_free_text_and_file_names_stay_out_of_the_code(tmp_path):
    name = 'x"""\nprint("injected")\n```'
    api = _history.api("7.6.5.32")
    api = replace(api, functions=tuple(e for e in api.functions if "Version" in e.name))
    model = written(tmp_path / f"{name}.json", to_json(api))
    overlay = written(tmp_path / f"{name}.yaml", f"replacements: {{cudnn*: {{note: {name!r}}}}}")
    header = tiny_header(tmp_path, f'#define CUDNN_TEXT "injected"\n/* {name} */\n{TOY}')
    header = header.rename(tmp_path / "injected.h")
    assert generate(model, header, "--overlay", overlay, out=tmp_path / "out").status == 0
    files = {name: data for name, data in snapshot(tmp_path / "out").items() if data}
    found = [name for name, data in files.items() if b"injected" in data]
    assert [name for name in found if not name.endswith(".py")] == ["cudnn-gen.json"]
    for name in filter(lambda each: each.endswith(".py"), found):
        # Only the note gets in, and only as part of a docstring's advice.
        tree = ast.parse(files[name])
        owners = (e for e in ast.walk(tree) if isinstance(e, ast.FunctionDef | ast.ClassDef))
        docstrings = " ".join(" ".join((ast.get_docstring(e) or "").split()) for e in owners)
        assert files[name].count(b"injected") == docstrings.count('no replacement. x"""')


def test_files_of_format_1_still_open(tmp_path):
    """data/format_1 is never updated: it stands for what users have committed."""
    project = shutil.copytree(DATA / "format_1", tmp_path / "project")
    written(project / "bindings/v12/_gone.py", "")
    outcome = generate(tiny_header(tmp_path, major=13), out=project / "bindings")
    assert (outcome.status, outcome.err) == (0, "")
    assert not (project / "bindings/v12/_gone.py").exists()
    cudnn = imported(project / "bindings", 12)
    assert cudnn.Toy.resize is cudnn.resize_toy
    assert list(inspect.signature(cudnn.resize_toy).parameters) == ["toy", "shape", "options"]
    assert (cudnn.Shade.DARK, cudnn.ToyOption.ROUND, cudnn.CUDNN_COLOUR_COUNT) == (1, 2, 2)
    assert cudnn.View(address=0).address == 0


PAGE = (ROOT / "docs" / "overlays.md").read_text(encoding="utf-8")


def test_the_manual_names_every_role_and_key():
    syntax = ast.parse((ROOT / "codegen/cudnn_codegen/_overlay/syntax.py").read_text())
    calls = [e for e in ast.walk(syntax) if getattr(getattr(e, "func", 0), "id", 0) == "_record"]
    keys = {keyword.arg for call in calls for keyword in call.keywords if keyword.arg}
    assert {"functions", "method", "needs_one_of"} <= keys
    words = {*Role, *keys, "doc"}.union(*map(keys_of, Role))
    assert {word for word in words if f"`{word}`" not in PAGE} == set()


def test_the_manuals_worked_example(tmp_path):
    def block(language, index=0):
        return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGE.partition("## Files")[0])[index]

    headers = shutil.copytree(resolve(PINNED).header.parent, tmp_path / "include")
    top = headers / "cudnn.h"
    text = top.read_text(encoding="utf-8")
    top.unlink()
    written(top, text + block("c"))
    first = generate(headers, "--strict", out=tmp_path / "out")
    assert (first.status, proposed_overlay(first.out)) == (1, block("yaml"))
    overlay = written(tmp_path / "blur.yaml", block("yaml", 1))
    assert generate(headers, "--strict", "--overlay", overlay, out=tmp_path / "out").status == 0
    assert block("text") in (tmp_path / "out/v9/_core.py").read_text(encoding="utf-8")
