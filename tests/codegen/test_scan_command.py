"""`cudnn-gen scan`: its verdicts, formats, exit status, and files as people keep them."""

import json
import os

import pytest

from cudnn_codegen import _history
from cudnn_codegen._errors import CodegenError
from cudnn_codegen._scan import scan_paths
from tests.codegen.scan_support import GONE, run, scan, write

NEWEST = str(_history.all_apis()[-1].version)


def rules(result):
    return [(each.rule, each.breaking) for each in result.findings]


def test_formats_and_exit_status(tmp_path):
    write(tmp_path, {"src/a,b.c": "\nGONE();\nf(CUDNN_STATUS_BAD_PARAM);"})
    text = run(tmp_path, "src", "--to", "v9.1")
    assert (text.returncode, text.stderr) == (1, "")
    assert f"{GONE} was removed in 9.0.0; use cudnnRNNForward" in text.stdout
    assert "    src/a,b.c:2\n" in text.stdout
    assert text.stdout.endswith("supports cuDNN 7.6.5 to 8.9.7.\n")

    document = json.loads(run(tmp_path, ".", "--to", "9", "--format", "json").stdout)
    keys = ("path", "line", "symbol", "rule", "breaking", "guarded", "replacement")
    assert document["format"] == 1
    assert [tuple(each[key] for key in keys) for each in document["findings"]] == [
        ("src/a,b.c", 2, GONE, "function-removed", True, False, "cudnnRNNForward"),
        ("src/a,b.c", 3, "CUDNN_STATUS_BAD_PARAM", "enumerator-value-changed", False, False, None),
    ]

    lines = run(tmp_path, ".", "--to", "9", "--format", "github").stdout.splitlines()
    assert lines[0].startswith("::error file=src/a%2Cb.c,line=2,title=function-removed::")
    assert lines[1].startswith("::warning file=src/a%2Cb.c,line=3,")


def test_only_a_breaking_use_fails(tmp_path):
    write(tmp_path, {"a.c": "#if CUDNN_MAJOR < LIMIT\nGONE();\n#endif\ncudnnConvolutionForward();"})
    done = run(tmp_path, "a.c", "--to", "9")
    assert done.returncode == 0
    assert "0 breaking, 1 guarded, 1 warning" in done.stdout
    assert run(tmp_path, "a.c", "--to", "9", "-DLIMIT=10").returncode == 1
    missing = run(tmp_path, "b.c", "--to", "9")
    assert (missing.returncode, missing.stdout) == (2, "")
    assert missing.stderr.startswith("error: cannot find b.c")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "nine"}, "--to takes a release"),
        ({"to": "8.9.3"}, "nearest are .*8.9.2, 8.9.4"),
        ({"start": "6"}, "--from 6"),
        ({"defines": ["=1"]}, "NAME=VALUE"),
        ({"defines": ["CUDNN_MAJOR=8"]}, "with --to"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(CodegenError, match=message):
        scan(tmp_path, {}, **options)


@pytest.mark.parametrize(
    ("source", "supported"),
    [
        ("cudnnCreate();", [("7.6.5", NEWEST)]),
        ("GONE(); cudnnRNNForward();", [("8.0.5", "8.9.7")]),
        ("GONE(); cudnnGetLastErrorString();", []),
        ("#if CUDNN_MAJOR > 7\ncudnnRNNForward();\n#else\nGONE();\n#endif", [("7.6.5", NEWEST)]),
        (
            "#if CUDNN_MAJOR != 7\ncudnnGetLastErrorString();\n#endif",
            [("7.6.5",) * 2, ("9.0.0", NEWEST)],
        ),
    ],
)
def test_supported_releases(tmp_path, source, supported):
    result = scan(tmp_path, {"a.c": source})
    assert [tuple(map(str, run)) for run in result.supported] == supported


@pytest.mark.parametrize(
    ("source", "start", "to", "expected"),
    [
        ("cudnnGetLastErrorString();", None, "8", [("function-unavailable", True)]),
        ("GONE();", None, "8", [("function-deprecated", False)]),
        ("GONE();", None, "7", []),
        ("GONE();", "9.1", "9.5", [("function-removed", True)]),
        ("CUDNN_STATUS_BAD_PARAM", "9.1", "9.5", []),
        ("CUDNN_STATUS_BAD_PARAM", "9.1", "8", [("enumerator-value-changed", False)]),
        ("CUDNN_STATUS_BAD_PARAM; cudnnGetLastErrorString();", None, "9", []),
        ("#if CUDNN_MAJOR > 8\nCUDNN_STATUS_BAD_PARAM\n#endif", "8", "9", []),
        ("cudnnCTCLoss();", "7", "8", [("function-signature-changed", True)]),
        ("cudnnCTCLoss();", None, "8", [("function-signature-changed", False)]),
    ],
)
def test_verdicts(tmp_path, source, start, to, expected):
    assert rules(scan(tmp_path, {"a.c": source}, to, start=start)) == expected


def test_every_function_that_cudnn_9_removed_is_found(tmp_path):
    names = [each.name for each in _history.api("8.9.7.29").functions]
    result = scan(tmp_path, {"a.c": "".join(f"{name}();\n" for name in names)}, "9.0.0")
    assert rules(result).count(("function-removed", True)) == 55
    assert rules(result).count(("function-deprecated", False)) == 134


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encodings(tmp_path, encoding, line_end):
    lines = ["#if CUDNN_MAJOR \\", "< 9 // déjà\x85", f"{GONE}();", "#endif\f", f"{GONE}();"]
    result = scan(tmp_path, {"mes données/é.c": line_end.join(lines).encode(encoding)})
    assert [each.line for each in result.findings] == [5]


def test_odd_files_cost_a_warning_each(tmp_path):
    outside, root = tmp_path / "outside", tmp_path / "root"
    write(outside, {"a.c": "GONE();"})
    write(
        root,
        {
            "src/real.c": "GONE();",
            "blob.c": b"\x7fELF\0\0\0\1" + GONE.encode(),
            "notes.txt": "GONE();",
            ".git/a.c": "GONE();",
            "env/pyvenv.cfg": "",
            "env/a.py": "lib.GONE()",
            "cudnn_adv.h": "/* NVIDIA */ int CUDNNWINAPI GONE();",
        },
    )
    for name, target in {"src/up": "..", "a.c": "src/real.c", "self.c": "self.c"}.items():
        (root / name).symlink_to(target)
    (root / "dangling.c").symlink_to("nowhere")
    (root / "away").symlink_to(outside)
    os.mkfifo(root / "pipe.c")
    with (root / "huge.c").open("wb") as file:
        file.truncate(65 * 2**20)
    warnings = []
    result = scan_paths([root, root / "src"], "9", warn=warnings.append)
    assert [each.path for each in result.findings] == [str(root / "src/real.c")]
    skipped = ["away", "blob.c", "cudnn_adv.h", "dangling.c", "huge.c", "pipe.c", "self.c"]
    assert sorted(each.split(": ")[0] for each in warnings) == [
        f"skipped {root / name}" for name in skipped
    ]


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read anything")
def test_unreadable_files(tmp_path):
    write(tmp_path, {"a.c": "GONE();", "b.c": "GONE();"})
    (tmp_path / "a.c").chmod(0)
    warnings = []
    assert len(scan(tmp_path, {}, warn=warnings.append).findings) == 1
    assert warnings == [f"skipped {tmp_path / 'a.c'}: Permission denied"]


def test_a_file_name_that_is_not_unicode(tmp_path):
    write(tmp_path, {os.fsdecode(b"caf\xe9.c"): "GONE();"})
    done = run(tmp_path, ".", "--to", "9")
    assert (done.returncode, done.stderr) == (1, "")
    assert "    caf\\udce9.c:1\n" in done.stdout


@pytest.mark.parametrize(
    "pattern",
    ["vendor", "vendor/", "./lib/vendor", "lib/vendor/*", "**/vendor/**", "*.cu", "old.cu"],
)
def test_exclude(tmp_path, pattern):
    files = {"lib/vendor/x/old.cu": "GONE();", "lib/vendored.c": "GONE();"}
    result = scan(tmp_path, files, excludes=[pattern])
    assert [each.path for each in result.findings] == [str(tmp_path / "lib/vendored.c")]
    named = [tmp_path / name for name in files]
    assert scan_paths(named, "9", excludes=[pattern.removeprefix("./")], warn=print) == result


@pytest.mark.parametrize("pattern", ["build", "build/*", "**/build/**"])
def test_exclude_ignores_the_folders_above(tmp_path, pattern):
    result = scan(tmp_path / "build/project", {"a.c": "GONE();"}, excludes=[pattern])
    assert len(result.findings) == 1
