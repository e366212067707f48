"""The rules on engines, against cuDNN's real heuristics for an H200."""

import json
import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("gcc"), reason="needs Linux and gcc"
)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "tests.runtime.survey", folder]
    subprocess.run(command, env=environment, check=True)
    return json.loads((folder / "survey.json").read_text())


def engines(questions, *notes):
    return [
        each for asked in questions for each in asked["engines"] if {*notes} <= {*each["notes"]}
    ]


def is_offered_but_never_tried(engines):
    return bool(engines) and not any(each["tried"] for each in engines)


def test_every_unfused_route_has_an_engine(survey):
    for name, questions in survey.items():
        routes = []
        for each in questions:
            if each["mode"] == "FALLBACK":
                routes[-1] += each["engines"]
            elif len(each["graph"]) == 1:
                routes.append(list(each["engines"]))
        assert len(routes) > (name != "pointwise"), name
        assert all(any(each["tried"] for each in route) for route in routes), name


def test_asking_for_one_engine_first_gives_the_same_ones_in_the_same_order(survey):
    for asked in (each for questions in survey.values() for each in questions):
        at_once = [{k: v for k, v in each.items() if k != "tried"} for each in asked["engines"]]
        assert asked["in parts"] == at_once


def test_a_16_bit_convolution_is_fused_only_if_it_is_channels_last_and_has_no_factor(survey):
    def is_fused(name):
        return any(
            each["tried"] for each in engines(q for q in survey[name] if len(q["graph"]) > 1)
        )

    assert (
        is_fused("fused") and not is_fused("channels first, relu") and not is_fused("alpha, relu")
    )


def test_float32_uses_tensor_cores_only_with_tf32(survey):
    assert is_offered_but_never_tried(engines(survey["float32"], "TENSOR_CORE"))
    assert any(each["tried"] for each in engines(survey["tf32"], "TENSOR_CORE"))


def test_a_pointwise_graph_takes_the_first_engine_whatever_it_says_of_tensor_cores(survey):
    first = engines(survey["pointwise"])[0]
    assert first["tried"] and "TENSOR_CORE" in first["notes"]


def test_deterministic_leaves_out_the_engines_that_are_not(survey):
    assert is_offered_but_never_tried(engines(survey["deterministic"], "NONDETERMINISTIC"))
    assert any(each["tried"] for each in engines(survey["dw"], "NONDETERMINISTIC"))


def test_the_workspace_limit_holds_for_real_sizes(survey):
    hungry = [each for each in engines(survey["no workspace"]) if each["workspace"]]
    assert is_offered_but_never_tried(hungry)


@pytest.mark.parametrize("name", ["dx", "dw"])
def test_no_gradient_is_added_up_atomically_in_16_bits(survey, name):
    notes = ("NONDETERMINISTIC", "REDUCED_PRECISION_REDUCTION")
    assert is_offered_but_never_tried(engines(survey[name], *notes))


def test_no_compiled_convolution_of_last_resort_is_used(survey):
    asked = [each for name in ("fused", "tf32", "dx") for each in survey[name]]
    last = engines(each for each in asked if each["mode"] == "FALLBACK")
    assert is_offered_but_never_tried([each for each in last if each["compiles"]])
