"""Bytes to text, as editors save them."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudnn_codegen._text import decode

MARKED = ["utf-8-sig", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
LINES = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n"), max_size=9))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(LINES, st.sampled_from(MARKED), st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_text_with_a_byte_order_mark(lines, encoding, line_end):
    mark = "" if encoding == "utf-8-sig" else "\ufeff"
    assert decode((mark + line_end.join(lines)).encode(encoding)) == "\n".join(lines)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["", "a;", "// \x1b[0m\f\n", "# coding: latin-1, Größe, 日本語\n"])
def test_unicode_with_no_mark(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "cp1251", "shift_jis", "gbk"])
@pytest.mark.parametrize("lines_before", [0, 50_000])
def test_any_other_encoding_is_read_as_latin_1(encoding, lines_before):
    """A baseline holds digests of lines, so the same bytes must always give the same text."""
    text = "int x;\n" * lines_before + 'f("Fuß» “±” привет 日本語"); // é'
    data = text.encode(encoding, "ignore")
    assert decode(data) == data.decode("latin-1")


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (codecs.BOM_UTF8 + "é".encode() + b"\xe9;", "é\ufffd;"),
        ("é;".encode("utf-16") + b"\n", "é;\ufffd"),
        ("é\ud800;".encode("utf-16", "surrogatepass"), "é\ufffd;"),
    ],
)
def test_stray_bytes_in_marked_text_cost_one_character(data, text):
    assert decode(data) == text
