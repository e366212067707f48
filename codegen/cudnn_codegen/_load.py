"""From a SOURCE on the command line to its API model."""

from . import _sources
from ._model import Api
from ._model.json_format import MAX_BYTES, from_json
from ._text import read_text


def load_api(source: str) -> Api:
    return api_of(_sources.resolve(source))


def api_of(source: _sources.Source) -> Api:
    if source.model:
        return from_json(read_text(source.model, max_bytes=MAX_BYTES), str(source.model))
    # Imported here, since a model needs neither pcpp nor pycparser.
    from ._parse import parse_header

    assert source.header, "a source is a header or a model"
    return parse_header(source.header)
