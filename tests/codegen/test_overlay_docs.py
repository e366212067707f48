"""The `doc` key: any text stays text, and a symbol without one binds and is reported."""

import inspect
import json
import random
from dataclasses import replace

from cudnn_codegen import _history
from cudnn_codegen._bind import bind
from cudnn_codegen._errors import Problems
from cudnn_codegen._model.json_format import to_json
from cudnn_codegen._overlay import read_overlays
from tests.codegen.generator_support import PINNED, generate, imported, tiny_header, written

PIECES = (
    *('"', '""', '"""', "'''", "\\", "\\n", "\\N{x", '\\"', "{", "}", "{{ 7 * 7 }}", "{% x %}"),
    *("%s", "#", "`", "é", "日本", "😀", "word", "Stop.", " ", " ", "\n", "\n\n", "\t", "\u2028"),
    *('""";raise SystemExit;"""', "TensorDescriptor", "def ", "x" * 120, "Args:"),
)


def test_any_text_stays_text(tmp_path):
    rng = random.Random(0)
    texts = [*PIECES, *("".join(rng.choices(PIECES, k=rng.randint(2, 9))) for _ in range(300))]
    texts = [each for each in texts if each.strip()]
    entries = {
        f"cudnnRun{n}": {"doc": text, "parameters": {"size": {"doc": text}}}
        for n, text in enumerate(texts)
    }
    header = tiny_header(tmp_path, "".join(f"int {name}(int size);\n" for name in entries))
    as_yaml = json.dumps({"functions": entries}, ensure_ascii=False).replace("\u2028", "\\L")
    overlay = written(tmp_path / "mine.yaml", as_yaml)
    outcome = generate(header, "--overlay", overlay, out=tmp_path / "out")
    assert (outcome.status, outcome.err) == (0, "")
    cudnn = imported(tmp_path / "out", 12)
    for n, text in enumerate(texts):
        said, words = " ".join(getattr(cudnn, f"run_{n}").__doc__.split()), " ".join(text.split())
        assert said.startswith(f"{words} Available since cuDNN 12.0.0. Args: size: {words} Ret")


def test_a_user_overrides_each_kind_of_doc_and_a_new_symbol_binds_without_one(tmp_path):
    api = _history.api(PINNED)
    new = replace(next(e for e in api.functions if e.name == "cudnnGetVersion"), name="cudnnGetAge")
    api = replace(api, version=api.version._replace(minor=99), functions=(*api.functions, new))
    text = """
    functions:
      cudnnSoftmax*: {doc: Both.}
      cudnnSoftmaxForward: {doc: Mine., parameters: {x: {doc: Logits., name: logits}}}
      cudnnBackendFinalize: {parameters: {descriptor: {doc: Mine.}}}
      cudnnCreate:
        doc: |
          Mine.

          - a list
              - that keeps its indents
    handles: {cudnnHandle_t: {doc: Mine.}}
    enums: {cudnnDataType_t: {doc: Mine.}}
    flags: {AttnMode: {doc: Mine.}}
    structs: {cudnnFraction_t: {doc: Mine., fields: {numerator: {doc: Top.}}}}
    backend: {CUDNN_BACKEND_TENSOR_DESCRIPTOR: {doc: Mine., attributes: {STRIDES: {doc: Steps.}}}}
    """
    model, overlay = written(tmp_path / "9.json", to_json(api)), written(tmp_path / "m.yaml", text)
    outcome = generate(model, "--strict", "--overlay", overlay, out=tmp_path / "out")
    assert (outcome.status, outcome.err) == (0, "")
    cudnn = imported(tmp_path / "out", 9)
    classes = (cudnn.Handle, cudnn.DataType, cudnn.AttnMode, cudnn.Fraction, cudnn.backend.Tensor)
    assert {each.__doc__.split("\n")[0] for each in (cudnn.softmax_forward, *classes)} == {"Mine."}
    assert cudnn.softmax_backward.__doc__.startswith("Both.\n")
    assert "logits: Logits. Device memory that is read." in cudnn.softmax_forward.__doc__
    assert "descriptor: Mine." in cudnn.backend_finalize.__doc__
    assert "numerator: Top." in cudnn.Fraction.__doc__
    assert "Steps. Required." in cudnn.backend.Tensor.__doc__
    assert inspect.getdoc(cudnn.create).startswith("Mine.\n\n- a list\n    - that keeps")

    assert cudnn.get_age.__doc__.startswith("In C: `size_t cudnnGetAge(void)`")
    assert "Available since cuDNN 9.99.0." in cudnn.get_age.__doc__
    report = (tmp_path / "out/v9/REPORT.md").read_text(encoding="utf-8")
    row = next(line for line in report.splitlines() if "with a doc" in line)
    documented, total = map(int, row.split("|")[2:4])
    assert total - documented == 1
    assert f"{documented} of  {total} functions and classes with a doc" in outcome.out
    assert "what they are for:\n  cudnnGetAge\n\n" in outcome.out
    assert "what they are for\n\n```text\ncudnnGetAge\n```" in report


def test_the_purpose_is_on_the_bound_model():
    problems, api = Problems(), _history.api(PINNED)
    bindings = bind(api, read_overlays((), problems), [api], problems)
    assert all(bindings.purposes.values())
    assert bindings.purposes["cudnnSetTensor"].startswith("Fill a tensor")


def test_a_new_function_gets_no_guess_at_what_a_number_means(tmp_path):
    declarations = """
    typedef struct cudnnContext *cudnnHandle_t;
    cudnnStatus_t cudnnSwishForward(cudnnHandle_t handle, double alpha, double beta);
    """
    text = "functions: {cudnnSwishForward: {doc: Mine., parameters: {alpha: {doc: The height.}}}}"
    overlay = written(tmp_path / "mine.yaml", text)
    generate(tiny_header(tmp_path, declarations), "--overlay", overlay, out=tmp_path / "out")
    said = imported(tmp_path / "out", 12).swish_forward.__doc__
    assert "handle: The cuDNN context" in said
    assert "alpha: The height." in said
    assert "beta: A value of the type `float`." in said


def test_the_note_of_a_replacement_stays_text(tmp_path):
    header = tiny_header(tmp_path, "__attribute__((deprecated)) int cudnnOld(void);")
    text = r'replacements: {cudnnOld: {use: none, note: "A \0 \e[1m \"\"\" \\N."}}'
    outcome = generate(header, "--overlay", written(tmp_path / "m.yaml", text), out=tmp_path / "o")
    assert (outcome.status, outcome.err) == (0, "")
    said = " ".join(imported(tmp_path / "o", 12).old.__doc__.split())
    assert r'It has no replacement. A \x00 \x1b[1m """ \N.' in said
