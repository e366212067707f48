"""The model's JSON form."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from cudnn_codegen._errors import CodegenError, Location
from cudnn_codegen._load import load_api
from cudnn_codegen._model.json_format import FORMAT, from_json, to_json
from cudnn_codegen._parse import parse_header

HEADER = Path(__file__).with_name("data") / "invented.h"
# Never rewrite this file: it stands for the models that users have saved.
FORMAT_1 = HEADER.with_name("model_format_1.json")


def places(node, path=()):
    """The path and value of everything in a JSON document."""
    yield path, node
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from places(node[key], (*path, key))


def edited(path, value):
    document = node = json.loads(FORMAT_1.read_text())
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return json.dumps(document)


def run_model(source):
    command = [sys.executable, "-m", "cudnn_codegen", "model", str(source)]
    return subprocess.run(command, capture_output=True, text=True)


def test_format_1_still_opens():
    api = load_api(str(FORMAT_1))
    assert api == parse_header(HEADER)
    assert api.functions[0].location == Location("invented.h", 35)


def test_a_model_saved_as_utf_16_opens(tmp_path):
    (tmp_path / "model.json").write_text(FORMAT_1.read_text(), "utf-16")
    assert load_api(str(tmp_path / "model.json")) == parse_header(HEADER)


def test_a_header_with_an_odd_name_gives_a_model_that_opens(tmp_path):
    (tmp_path / "é 'x'.h").write_bytes(HEADER.read_bytes())
    api = parse_header(tmp_path / "é 'x'.h")
    assert from_json(to_json(api), "m.json") == api


def test_the_command_prints_the_same_bytes_from_a_header_and_from_its_model(tmp_path):
    first = run_model(HEADER)
    assert (first.returncode, first.stderr) == (0, "")
    assert from_json(first.stdout, "stdout") == parse_header(HEADER)
    (tmp_path / "model.json").write_text(first.stdout)
    assert run_model(tmp_path / "model.json").stdout == first.stdout


def test_the_command_refuses_a_newer_format(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": FORMAT + 1, "novel": []}))
    result = run_model(tmp_path / "model.json")
    assert (result.returncode, result.stdout) == (2, "")
    assert "Upgrade cudnn-gen" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("tail", ["\n", '"""', "; int x", "()", " # x", "é", "\\", " x y"])
def test_no_string_can_carry_code(tail):
    strings = [(p, v) for p, v in places(json.loads(FORMAT_1.read_text())) if isinstance(v, str)]
    assert len(strings) > 70
    for path, value in strings:
        with pytest.raises(CodegenError, match=r"^m\.json: .* must be "):
            from_json(edited(path, value + tail), "m.json")


def test_any_value_anywhere_is_refused_or_survives_a_round_trip():
    others = [None, True, -1, 2**64, 1.5, "", "int", "x", [], [None], {}, {"record": {}}]
    refused = 0
    for path, _ in list(places(json.loads(FORMAT_1.read_text())))[1:]:
        for value in others:
            try:
                api = from_json(edited(path, value), "m.json")
            except CodegenError:
                refused += 1
            else:
                assert from_json(to_json(api), "m.json") == api
    assert refused > 1500


@pytest.mark.parametrize("key", ["deprecated", "location", "variadic"])
def test_null_stands_for_a_default(key):
    api = from_json(edited(["functions", 0, key], None), "m.json")
    assert (
        api.functions[0].signature.parameters
        == parse_header(HEADER).functions[0].signature.parameters
    )
    assert to_json(api).count("null") == to_json(parse_header(HEADER)).count("null")


@pytest.mark.parametrize("number", [-(2**63), 2**64 - 1, 0, 2.0, 1e300])
def test_a_number_keeps_its_value_and_type(number):
    api = from_json(edited(["macros", 0, "value"], number), "m.json")
    assert repr(api.macros[0].value) == repr(number)


def nested(depth):
    return {"function": {"result": nested(depth - 1), "parameters": []}} if depth else "int"


def test_types_may_nest_up_to_the_limit():
    def with_parameters(depth):
        parameter = {"name": "", "type": with_parameters(depth - 1) if depth > 1 else "int"}
        return {"function": {"result": "int", "parameters": [parameter]}, "pointers": 1}

    api = from_json(edited(["functions", 0, "result"], with_parameters(64)), "m.json")
    assert api.functions[0].signature.result.declare().count("(*") == 64


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "m.json:1: this is not valid JSON"),
        ("[]", "not an API model"),
        ('{"format": true}', "not an API model"),
        ('{"format": 1, "format": 1}', "the key 'format' twice"),
        ('{"format": 1, "version": "9.0.0"}', "callbacks: required key not provided"),
        ('{"format": 1' + "0" * 5000 + "}", "too many digits"),
        ("[" * 200_000, "nests too deeply"),
        (edited(["functions", 0, "varadic"], True), "Did you mean variadic"),
        (edited(["functions", 0, "name"], "cudnnPaintToy"), "cudnnPaintToy twice"),
        (edited(["functions", 0, "name"], "while"), r"functions\[0\].name: must be a C identifier"),
        (edited(["functions", 0, "result"], "long char"), "must be a C type"),
        (edited(["functions", 0, "result"], nested(65)), "nests deeper"),
        (edited(["functions", 0, "result"], nested(200)), "nests .*64"),
        (edited(["enums", 0, "enumerators", 0, "value"], True), "must be an integer"),
        (edited(["macros", 0, "value"], float("nan")), "not nan"),
        (edited(["records", 0, "name"], "struct other"), "must be a C identifier"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(CodegenError, match=message):
        from_json(text, "m.json")
