"""Seeded random declarations and overlays. What is accepted must be sound Python.

CUDNN_GEN_FUZZ_SEEDS=50 runs a longer campaign.
"""

import os
import random
import re

import pytest

from cudnn_codegen import _history
from cudnn_codegen._bind import bind
from cudnn_codegen._errors import CodegenError, Problems
from cudnn_codegen._overlay import BUILT_IN, read_overlays, report_stale_entries
from cudnn_codegen._overlay.schema import ROLE_KEYS, Role
from cudnn_codegen._render import render_major
from tests.codegen.generator_support import (
    PINNED,
    generate,
    imported,
    proposed_overlay,
    tiny_header,
    type_errors,
    written,
)

SEEDS = range(int(os.environ.get("CUDNN_GEN_FUZZ_SEEDS", "1")))

PRELUDE = """
#define CUDNN_DIM_MAX 8
#define CUDNN_BIT_A 1
#define CUDNN_BIT_B 2
typedef struct cudnnContext *cudnnHandle_t;
typedef struct cudnnToy *cudnnToy_t;
typedef struct cudnnLoan *cudnnLoan_t;
typedef enum { CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE } cudnnDataType_t;
typedef enum { CUDNN_LABEL_A, CUDNN_LABEL_B } cudnnLabel_t;
typedef struct { int64_t top; float parts[2]; } cudnnPair_t;
typedef struct { const void *data; int size; } cudnnView_t;
typedef union { int i; float f; } cudnnEither_t;
typedef void (*cudnnHook_t)(cudnnLabel_t label, void *user, const char *text);
typedef int (*cudnnAsk_t)(int);
cudnnStatus_t cudnnCreateToy(cudnnToy_t *toy);
cudnnStatus_t cudnnDestroyToy(cudnnToy_t toy);
cudnnStatus_t cudnnGetToy(cudnnToy_t toy, cudnnDataType_t *dataType, int *rank);
cudnnStatus_t cudnnCopyToy(cudnnToy_t toy, cudnnToy_t copy);
size_t cudnnGetVersion(void);
"""
PRELUDE_OVERLAY = """\
handles: {cudnnToy_t: {getter: cudnnGetToy}}
flags: {Bits: {macros: CUDNN_BIT_*}}
functions:
  cudnnCopyToy: {parameters: {copy: filled}}
"""
BASES = (
    *("int", "int", "size_t", "float", "char", "unsigned char", "void", "void", "cudnnToy_t"),
    *("cudnnToy_t", "cudnnLoan_t", "cudnnDataType_t", "cudnnLabel_t", "cudnnPair_t", "_Bool"),
    *("cudnnView_t", "cudnnEither_t", "cudnnHook_t", "cudnnAsk_t", "cudaStream_t", "cudaNew_t"),
)
SHAPES = ("{} {}", "{} {}", "{} *{}", "{} *{}", "const {} *{}", "{} **{}", "{} {}[]", "{} {}[3]")
NAMES = (
    *("a", "b", "lambda", "in", "len", "list", "ffi", "status", "result", "each", "self", "c"),
    *("count", "index", "count_", "label", "adapt", "cA", "_c", "_arg", "__x", "None", "Toy"),
    *("getVersion", "getToy", "aLayout", "value", "_", "range", "A", "mro", "name", "Any"),
)
RESULTS = ("cudnnStatus_t",) * 12 + ("void", "int", "const char *", "cudnnToy_t", "float *")
# Each role, with C types that it fits.
FITTING = {
    "value": ("int {}", "cudnnToy_t {}", "cudnnLabel_t {}", "cudaStream_t {}", "cudnnPair_t {}"),
    "computed": ("int {}",),
    "array": ("const int *{}", "const cudnnToy_t {}[]", "const cudnnLabel_t *{}"),
    "struct": ("const cudnnPair_t *{}",),
    "callback": ("cudnnHook_t {}",),
    "out": ("int *{}", "cudnnDataType_t *{}", "void **{}", "cudnnPair_t *{}"),
    "out_array": ("int {}[]", "cudnnToy_t *{}", "cudnnPair_t *{}"),
    "out_text": ("char *{}",),
    "out_context": ("void **{}",),
    **dict.fromkeys(("given", "destroyed", "filled"), ("cudnnToy_t {}", "cudnnLoan_t {}")),
    **dict.fromkeys(("created", "borrowed"), ("cudnnToy_t *{}", "cudnnLoan_t *{}")),
}


def declarator(rng, name):
    base, shape = rng.choice(BASES), rng.choice(SHAPES)
    return f"void *{name}" if base == "void" and "*" not in shape else shape.format(base, name)


def expression(rng, known):
    name = rng.choice(list(known.values()))
    plain = [known["int"], known["out"], "CUDNN_DIM_MAX", "4", f"{known['toy']}.rank", name]
    wrapped = [f"len({name})", f"sum({name})", f"{name}[0]", f"{name} - 1", f"{name}.rank"]
    return rng.choice([*plain, *plain, *wrapped, "cudnnGetVersion()", f"cudnnGetToy({name})"])


def entry(rng, role, known):
    """YAML for a parameter. It is often right, and wrong in every way."""
    toy = rng.choice([known["toy"], known["toy"], *known.values()])
    values = {
        "nullable": "true",
        "probe": "true",
        "name": rng.choice(NAMES),
        "flags": "Bits",
        "kind": "CUDNN_LABEL_A",
        "retained_by": toy,
        "owner": toy,
        "label": known["label"],
        "copy": rng.choice(["cudnnCopyToy", "cudnnGetToy"]),
        "cases": f"{{CUDNN_LABEL_A: {rng.choice(['device', 'cudnnToy_t', 'double', 'void'])}}}",
        "data_type": rng.choice([f"{toy}.dataType", known["type"], known["label"]]),
    }
    required, optional = ROLE_KEYS.get(Role(role), ((), ()))
    keys = [*required, *(key for key in (*optional, "name") if rng.random() < 0.25)]
    pairs = [f"{key}: {values.get(key) or repr(expression(rng, known))}" for key in keys]
    return "{" + ", ".join([f'role: "{role}"', *pairs]) + "}"


def function_with_entry(rng, index):
    plain = {
        "toy": "cudnnToy_t {}",
        "int": "int {}",
        "label": "cudnnLabel_t {}",
        "type": "cudnnDataType_t {}",
        "out": "int *{}",
    }
    known = dict(zip([*plain, 0, 1], rng.sample(NAMES, len(plain) + 2), strict=True))
    parameters = [text.format(known[key]) for key, text in plain.items()]
    entries = [f"{known['out']}: out"]
    for key in (0, 1):
        role = rng.choice([*map(str, Role), "value", "array", "out_array", "out_array"])
        fitting = rng.choice(FITTING.get(role, ("void *{}",))).format(known[key])
        parameters.append(fitting if rng.random() < 0.85 else declarator(rng, known[key]))
        entries.append(f"{known[key]}: {entry(rng, role, known)}")
    if rng.random() < 0.2:
        entries.append(f"{known[rng.choice(['toy', 'int'])]}: {entry(rng, 'value', known)}")
    rng.shuffle(parameters)
    name = f"cudnn{rng.choice(['Set', 'Get', 'Run'])}Toy{index}"
    return (
        f"{rng.choice(RESULTS)} {name}({', '.join(parameters)});\n",
        f"  {name}: {{parameters: {{{', '.join(entries)}}}}}\n",
    )


def gaps_in(report):
    return dict(re.findall(r"^  cudnn\.h:\d+: (\w+): (.*)", report, re.MULTILINE))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_entries_are_refused_at_their_line_or_give_typed_python(tmp_path, seed):
    rng = random.Random(seed)
    declarations, entries = zip(*(function_with_entry(rng, n) for n in range(600)), strict=True)
    header = tiny_header(tmp_path, PRELUDE + "".join(declarations))
    lines = [*PRELUDE_OVERLAY.splitlines(keepends=True), *entries]
    overlay = written(tmp_path / "mine.yaml", "".join(lines))

    refused = generate(header, "--overlay", overlay, out=tmp_path / "fuzzed")
    problems = refused.err.splitlines()[1:]
    assert refused.status == 2
    assert [each for each in problems if not each.startswith(f"{overlay}:")] == []
    bad = {int(each.removeprefix(f"{overlay}:").partition(":")[0]) for each in problems}
    kept = [line for number, line in enumerate(lines, 1) if number not in bad]
    assert len(kept) > 60

    # One run showed every mistake, and an entry that was not refused has its effect.
    accepted = generate(
        header, "--overlay", written(overlay, "".join(kept)), out=tmp_path / "fuzzed"
    )
    assert (accepted.status, accepted.err) == (0, "")
    gaps = gaps_in(accepted.out)
    reasons = [gaps[name] for line in kept if (name := line.partition(":")[0].strip()) in gaps]
    assert [each for each in reasons if not each.startswith("Python has no type")] == []
    imported(tmp_path / "fuzzed", 12)
    assert type_errors(tmp_path, "fuzzed") == []


@pytest.mark.parametrize("seed", SEEDS)
def test_the_printed_overlay_wraps_every_declaration_that_it_names(tmp_path, seed):
    rng, declarations = random.Random(seed), []
    for index in range(400):
        parts = [declarator(rng, name) for name in rng.sample(NAMES, rng.randint(1, 4))]
        verb = rng.choice(["Get", "Set", "Create", "Destroy", "Free", "Run"])
        if index % 4:
            declarations.append(f"{rng.choice(RESULTS)} cudnn{verb}It{index}({', '.join(parts)});")
        else:
            fields = "; ".join(parts).replace("[]", "[2]")
            declarations.append(f"typedef struct {{ {fields}; }} cudnnIt{index}_t;")
    header = tiny_header(tmp_path, PRELUDE + "\n".join(declarations))

    first = generate(header, out=tmp_path / "proposed")
    assert (first.status, first.err) == (0, "")
    overlay = written(tmp_path / "pasted.yaml", proposed_overlay(first.out))
    named = re.findall(r"^  (\w+):$", overlay.read_text(), re.MULTILINE)
    second = generate(header, "--overlay", overlay, out=tmp_path / "proposed")
    assert (second.status, second.err) == (0, "")
    assert len(named) > 100
    assert gaps_in(second.out).keys() <= gaps_in(first.out).keys() - set(named)
    imported(tmp_path / "proposed", 12)
    assert type_errors(tmp_path, "proposed") == []


SPLICES = (
    *("*", "&a ", "*a", ": ", "- ", "{", "}", "[", "]", '"', "'", "\n", "\t", "#", "? ", "|", "é"),
    *("---\n", "!!python/name:os.system ", "\0", "\\", '"""', "null", "<<: ", "%", "\u2028", "()"),
)


def mutated(text, rng):
    words = re.findall(r"\w+", text)
    for _ in range(rng.randint(1, 2)):
        start, end = rng.choice([found.span() for found in re.finditer(r"\w+|[^\w\s]", text)])
        text = (
            text[:start] + rng.choice([rng.choice(SPLICES), *rng.sample(words, 3), ""]) + text[end:]
        )
    return text


@pytest.mark.parametrize("seed", SEEDS)
def test_mutated_overlays_give_only_errors_or_code_that_compiles(tmp_path, seed):
    rng, history, outcomes = random.Random(seed), _history.all_apis(), set()
    api = _history.api(PINNED)
    texts = [re.sub(r"(?m)^ *#.*\n", "", path.read_text()) for path in BUILT_IN]
    for trial in range(300):
        problems = Problems()
        path = written(tmp_path / "mine.yaml", mutated(rng.choice(texts)[:3000], rng))
        try:
            if trial % 60:  # the reader alone, which is quick
                read_overlays([path], problems, built_in=())
            else:
                while not is_readable(written(path, mutated(rng.choice(texts), rng))):
                    pass
                overlay = read_overlays([], problems, built_in=[*BUILT_IN, path])
                overlay.user_files.add(f"cudnn_codegen/overlays/{path.name}")
                bindings = bind(api, overlay, [api], problems)
                report_stale_entries(overlay, [*history, bindings.api], problems)
                for name, text in render_major(bindings).files.items():
                    if name.endswith(".py"):
                        compile(text, name, "exec")
            problems.raise_if_any()
            outcomes.add("accepted")
        except CodegenError:
            outcomes.add("refused")
    assert outcomes == {"accepted", "refused"}


def is_readable(path):
    problems = Problems()
    read_overlays([], problems, built_in=[path])
    try:
        problems.raise_if_any()
    except CodegenError:
        return False
    return True
