"""The four reports. The HTML one is also driven in Chromium, where that is installed."""

import html
import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudnn_codegen import _history
from cudnn_codegen._diff import compare
from cudnn_codegen._diff.formats import FORMATS, as_html
from cudnn_codegen._diff.side_by_side import side_by_side
from tests.codegen.generator_support import run, tiny_header, written

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def report(name, old="8.9.7", new="9.0"):
    return run("diff", old, new, "--format", name).out


@pytest.fixture(scope="module")
def changes():
    return json.loads(report("json"))["changes"]


def test_json():
    document = json.loads(report("json"))
    found = {each["symbol"]: each for each in document.pop("changes")}
    assert document == {"format": 1, "old": "8.9.7", "new": "9.0.0"}
    assert found["cudnnOpsTrainVersionCheck"] == {
        "rule": "function-removed",
        "symbol": "cudnnOpsTrainVersionCheck",
        "breaking": True,
        "breaks": ["binary", "source", "python"],
        "family": "Versions",
        "enum": None,
        "python": "ops_train_version_check",
        "detail": "",
        "old": "cudnnStatus_t cudnnOpsTrainVersionCheck(void)",
        "new": None,
        "replacement": "cudnnOpsVersionCheck",
        "note": "",
    }
    assert found["cudnnSaveAlgorithm"]["replacement"] is None


@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_reports_name_every_symbol_and_replacement(name, changes):
    words = set(re.findall(r"\w+", report(name)))
    named = " ".join(f"{each['symbol']} {each['replacement'] or ''}" for each in changes)
    assert set(re.findall(r"\w+", named)) <= words


@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_an_empty_report_says_so(name):
    assert "No changes." in report(name, "9.1", "9.1")


def test_text_has_the_summary_and_all_that_breaks_in_its_first_pages(changes):
    text = report("text")
    first, _, rest = text.partition("\nHARMLESS CHANGES")
    assert rest
    assert text.splitlines()[2] == "Functions: 55 removed, 134 deprecated, 9 added."
    assert "CUDNN_VERSION" in text.splitlines()[3]
    assert all(each["symbol"] in first for each in changes if each["breaking"])
    assert first.count("\n") < 130
    assert max(map(len, text.splitlines())) <= 100


def test_markdown_folds_all_but_breaking_changes_and_fits_a_comment():
    text = report("markdown", "7", "9")
    assert "`cudnnRNNForwardTraining`" in text.partition("<details>")[0]
    assert text.count("<details>") == text.count("</details>") > 0
    assert len(text) < 65536


def test_html_is_self_contained():
    assert re.findall(r"""(?:src|href)=["']([^"']*)|url\(|@import""", report("html")) == ["data:,"]


def test_html_escapes_what_comes_from_a_header():
    text = '</pre><b title="x">a & b</b>'
    diff = compare(*(_history.api(_history.find(each)) for each in [(9, 4), (9, 5)]))
    fields = dict.fromkeys(["symbol", "family", "python", "detail", "old"], text)
    page = as_html(replace(diff, changes=(replace(diff.changes[0], **fields),)))
    assert "<b " not in page
    assert html.unescape(page).count(text) >= len(fields) - 1
    assert text.replace(" ", "") in re.sub(r"\s", "", html.unescape(re.sub("</?del>", "", page)))


def test_html_has_the_families_and_sections_of_the_text_report():
    text, page = report("text"), report("html")
    table = re.search(r'(?s)<table id="families">.*?</table>', page)[0]
    assert re.sub("<.*?>", " ", table).split() == text.split("\n\n")[1].split()
    headings = [f"{a.upper()} ({b})" for a, b in re.findall(r"<h2>(.*) <small>(\d+)", page)]
    assert headings == re.findall(r"^[A-Z ]+ \(\d+\)$", text, re.MULTILINE)


def test_html_marks_only_what_changed_in_a_signature(tmp_path):
    old = tiny_header(tmp_path / "old", "int cudnnF(int a, float *b, int gone, int c);")
    new = tiny_header(tmp_path / "new", "int cudnnF(int a, double *b, int c, long more);")
    page = report("html", old, new)
    assert re.findall("<del>(.*?)</del>", page) == ["float", "int gone,"]
    assert re.findall("<ins>(.*?)</ins>", page) == ["double", "long more)"]


TEXTS = st.lists(st.sampled_from(["int", "a", "b", " ", ", ", "; ", "(", ")", "*", "{ ", "}"]))


@settings(derandomize=True, deadline=None)
@given(TEXTS.map("".join), TEXTS.map("".join))
def test_each_side_spells_its_declaration(old, new):
    for text, cells in zip((old, new), zip(*side_by_side(old, new), strict=True), strict=True):
        spelled = "".join(piece.text for cell in cells for piece in cell)
        assert spelled.replace(" ", "") == text.replace(" ", "")
    assert not any(each.is_changed for row in side_by_side(old, old) for c in row for each in c)


def test_every_format_of_the_command_line_has_a_writer():
    assert all(name in run("diff", "--help").out for name in FORMATS)


DRIVER = """<script>
const seen = %s.map((values) => {
  const form = document.querySelector("form");
  form.reset();
  const { click, ...fields } = values;
  for (const [name, value] of Object.entries(fields)) form.elements[name].value = value;
  form.dispatchEvent(new Event("input"));
  [...document.querySelectorAll("button")].find((each) => each.textContent === click)?.click();
  const visible = (selector) => [...document.querySelectorAll(selector)]
    .filter((each) => each.offsetHeight).map((each) => each.textContent);
  return [visible(".symbol").sort(), visible("#nothing").length, visible("output")[0]];
});
const overflows = document.documentElement.scrollWidth > innerWidth;
document.title = JSON.stringify([seen, overflows]);
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_search_and_filters_in_a_browser(changes, tmp_path):
    queries = [
        ({}, lambda e: True),
        ({"search": "RNN_FORWARD_TRAINING_EX"}, lambda e: e["python"] == "rnn_forward_training_ex"),
        ({"search": " saveAlgo  removed"}, lambda e: e["symbol"] == "cudnnSaveAlgorithm"),
        ({"search": "nothing like this"}, lambda e: False),
        ({"breaks": "any"}, lambda e: e["breaking"]),
        ({"breaks": "none"}, lambda e: not e["breaking"]),
        ({"breaks": "binary"}, lambda e: "binary" in e["breaks"]),
        ({"kind": "function", "category": "added"}, lambda e: e["rule"] == "function-added"),
        ({"family": "CTC loss"}, lambda e: e["family"] == "CTC loss"),
        ({"click": "Headers"}, lambda e: e["rule"].startswith("header-")),
    ]
    driver = DRIVER % json.dumps([values for values, _ in queries])
    page = written(tmp_path / "diff.html", report("html").replace("</body>", f"{driver}</body>"))
    options = ["--headless", "--no-sandbox", "--window-size=500,900", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    done = subprocess.run(
        [CHROMIUM, *options, *offline, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    seen, overflows = json.loads(html.unescape(re.search("<title>(.*)</title>", done.stdout)[1]))
    expected = [sorted(e["symbol"] for e in changes if wanted(e)) for _, wanted in queries]
    assert seen == [[each, int(not each), f"{len(each)} of {len(changes)}"] for each in expected]
    assert not overflows
