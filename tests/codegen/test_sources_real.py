"""Real releases, through this machine's own pip and conda settings and its usual cache."""

import re

import pytest

from cudnn_codegen._sources import list_releases, parse_release, resolve


@pytest.mark.parametrize("source", ["7.6.5.32", "8.9.7.29", "9.1", "9.29.0.40"])
def test_the_headers_state_the_release_asked_for(source):
    found = resolve(source)
    text = "".join(file.read_text("utf-8") for file in found.header.parent.glob("*.h"))
    stated = [
        re.search(rf"#define CUDNN_{n} (\d+)", text)[1] for n in ("MAJOR", "MINOR", "PATCHLEVEL")
    ]
    assert found.release.startswith(".".join(stated) + ".")
    assert f"{found.release}.".startswith(f"{source}.")
    for included in re.findall(r'#include "(cudnn\w*\.h)"', text):
        assert found.header.with_name(included).is_file()


def test_every_minor_release_is_listed():
    releases = list_releases()
    numbers = [parse_release(release) for release in releases]
    assert numbers == sorted(set(numbers))
    minors = {(7, 6), *((8, n) for n in range(10)), *((9, n) for n in range(30))}
    assert minors <= {release[:2] for release in numbers}
    assert "9.25.0.15" not in releases  # yanked
