"""Seeded mutations: each reader gives a sound model or a CodegenError, and nothing else."""

import random
import re
from pathlib import Path

import pytest

from cudnn_codegen._errors import CodegenError
from cudnn_codegen._model.json_format import from_json, to_json
from cudnn_codegen._parse import parse_header

DATA = Path(__file__).with_name("data")
EXTRA = (
    *("\n#if ", "\n#else\n", "\n#endif\n", "\n#define ", "\n#undef ", "\n#include ", "\n#"),
    *("##", "#", "\\\n", "/*", "//", '"', "'", "...", "\0", "é", "$", "?", "9" * 30, "1e999"),
    *("defined", "sizeof", "__VA_ARGS__", "__attribute__", "_Atomic", "static", "long", "null"),
    *(" struct ", " enum ", " typedef ", " const ", "()", "[]", "{}", "(*)", '"cudnn.h"'),
)


def mutate(text, rng):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        new = rng.choice([[], [rng.choice(EXTRA)], pieces[other : other + rng.choice([1, 1, 8])]])
        pieces[at : at + rng.choice([0, 1, 1, 4])] = new
    return "".join(pieces)


def outcomes(read, text, seed, count):
    """How many mutants were accepted. What is accepted must survive as JSON."""
    rng = random.Random(seed)
    accepted = 0
    for _ in range(count):
        mutant = mutate(text, rng)
        try:
            api = read(mutant)
        except CodegenError as error:
            assert re.match(r".*(\.h:[1-9]\d*|m\.json(:\d+)?): ", str(error)), mutant
        else:
            assert from_json(to_json(api), "m.json") == api, mutant
            accepted += 1
    return accepted


@pytest.mark.parametrize("seed", range(2))
def test_mutated_headers(tmp_path, capfd, seed):
    def read(text):
        (tmp_path / "cudnn.h").write_text(text, "utf-8")
        return parse_header(tmp_path / "cudnn.h")

    assert 30 < outcomes(read, (DATA / "invented.h").read_text(), seed, 300) < 270
    assert capfd.readouterr() == ("", "")


def test_mutated_models():
    text = (DATA / "model_format_1.json").read_text()
    assert 30 < outcomes(lambda mutant: from_json(mutant, "m.json"), text, 0, 1500) < 1000
