"""Header files and tags in the model, against real packages and a C compiler."""

import json
import re
import shutil
import subprocess

import pytest

from cudnn_codegen import _history, _sources
from cudnn_codegen._diff import compare
from cudnn_codegen._load import load_api
from cudnn_codegen._model.json_format import to_json
from cudnn_codegen._model.symbols import symbols_of
from cudnn_codegen._replacements import replacement_for
from tests.codegen.generator_support import run, tiny_header, written

V7, V8, V9, NEWEST = RELEASES = ("7.6.5.32", "8.9.7.29", "9.0.0.312", "9.29.0.40")


def folder_of(release):
    return _sources.resolve(release).header.parent


def names(api, kind):
    return {name for name, each in symbols_of(api).items() if each.kind == kind}


def headers(source):
    return [each.name for each in load_api(str(source)).headers]


def changes(old, new):
    return json.loads(run("diff", old, new, "--format", "json").out)["changes"]


@pytest.mark.parametrize("release", RELEASES)
def test_the_history_has_each_file_and_tag_of_the_real_package(release):
    api, files = _history.api(release), sorted(folder_of(release).glob("*.h"))
    assert [each.name for each in api.headers] == sorted(each.name for each in files)
    code = re.sub(r"(?s)/\*.*?\*/", "", "".join(each.read_text("latin-1") for each in files))
    assert names(api, "tag") == set(re.findall(r"\b(?:struct|union|enum) cudnn\w+", code))


def test_versioned_names_are_symbols_of_their_own_major():
    assert {"cudnn_v8.h", "cudnn_ops_infer_v8.h"} <= names(_history.api(V8), "header")
    assert not [each for each in names(_history.api(V9), "header") if "_v8" in each]
    advice = [replacement_for(e, _history.api(V9)) for e in ("cudnn_v8.h", "cudnn_cnn_train_v8.h")]
    assert [each.use for each in advice] == [("cudnn.h",), ("cudnn_cnn.h",)]


def test_a_shared_folder_gives_the_same_headers_under_either_name(tmp_path):
    for file in folder_of(V8).glob("*.h"):  # an older install, and what it left behind
        shutil.copy(file, tmp_path)
        shutil.copy(file, tmp_path / f"{file.stem}_v8.h")
    for file in folder_of(V9).glob("*.h"):
        shutil.copy(file, tmp_path)
        shutil.copy(file, tmp_path / f"{file.stem}_v9.h")
    written(tmp_path / "cudnn_frontend.h", '#include <cudnn.h>\n#include "cudnn_graph.h"\n')
    written(tmp_path / "cudnn_mine.h", '#include "cudnn_ops.h"\nint mine(void);\n')
    written(tmp_path / "cudnn_broken.h", "/* never closed")
    (tmp_path / "cudnn_folder.h").mkdir()
    for release, top in ((V9, "cudnn.h"), (V9, "cudnn_v9.h"), (V8, "cudnn_v8.h")):
        assert headers(tmp_path / top) == sorted(e.name for e in folder_of(release).glob("*.h"))


def test_what_does_not_know_its_headers_reports_none_of_them(tmp_path):
    document = json.loads(to_json(_history.api(V8)))
    del document["headers"]
    model = written(tmp_path / "model.json", json.dumps(document | {"format": 1}))
    for old, new in ((V8, V9), (V9, V8)):
        known = [each for each in changes(old, new) if not each["rule"].startswith("header-")]
        assert changes(*(model if each == V8 else each for each in (old, new))) == known
    assert "not compared" in run("diff", model, V9).err
    again = written(tmp_path / "again.json", run("model", model).out)
    assert changes(again, V8) == []
    renamed = tiny_header(tmp_path / "a").rename(tmp_path / "a" / "cudnn_old.h")
    assert changes(tiny_header(tmp_path / "b"), renamed) == []


def test_what_9_removed():
    found = {
        each["symbol"]: (each["rule"], each["breaks"], each["replacement"])
        for each in changes(V8, V9)
        if each["rule"] in ("header-removed", "tag-removed")
    }
    header, tag = ("header-removed", ["source"]), ("tag-removed", ["source"])
    assert found == {
        **{
            f"cudnn_{part}_{half}.h": (*header, f"cudnn_{part}.h")
            for part in ("ops", "cnn", "adv")
            for half in ("infer", "train")
        },
        "struct cudnnAlgorithmStruct": (*tag, None),
        "struct cudnnAlgorithmPerformanceStruct": (*tag, None),
        "struct cudnnAlgorithmUnionStruct": (*tag, None),
        "struct cudnnPersistentRNNPlan": (*tag, "cudnnBuildRNNDynamic"),
    }


def test_going_back_a_tag_gives_way_to_its_typedef_and_a_header_to_its_halves():
    found = {each["symbol"]: each["replacement"] for each in changes(V9, "8.0.5")}
    assert found["struct cudnnDebugStruct"] == "cudnnDebug_t"
    assert found["cudnn_ops.h"] == "cudnn_ops_infer.h, cudnn_ops_train.h"
    assert found["cudnn_graph.h"] == "cudnn.h"


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_successor_of_a_header_declares_all_that_is_left_of_it(tmp_path):
    for stub in ("cuda_runtime.h", "cuda_runtime_api.h", "library_types.h"):
        written(tmp_path / stub, "")
    old, new = load_api(V8), _history.api(V9)
    removed = [e for e in compare(old, new).changes if e.rule == "header-removed"]
    assert len(removed) == 6
    for change in removed:
        (successor,) = change.advice.use
        command = ["gcc", "-E", "-dD", "-I", tmp_path, folder_of(V9) / successor]
        words = set(re.findall(r"\w+", subprocess.check_output(command, text=True)))
        left = {
            name
            for name, each in symbols_of(old).items()
            if name in symbols_of(new) and each.kind not in ("header", "tag")
            if each.declaration.location.file == change.symbol
            if (each.enum or each.declaration).name not in change.advice.note.split()
        }
        assert left
        assert left <= words, change.symbol
