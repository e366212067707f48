"""Where a source names one of cuDNN's libraries, as it does to load it."""

import re
from bisect import bisect_right

from ..catalogue import Releases, catalogue
from ..compiled.libraries import major_of
from .source import Source

# A string, or the end of a path. What follows the name may be left for the program to fill in.
_LIBRARY = re.compile(r"""cudnn(?:(?<=libcudnn)\w{0,40}\.so|\w{0,40}64_)[\w.]{0,20}""")


def loadable(source: Source) -> tuple[int, str, Releases] | None:
    """The first name and its offset, and the releases that the file's names can load.

    None unless every name has a major, as `libcudnn.so.8` does and `libcudnn.so` does not.
    """
    text = source.text
    if "libcudnn" not in text and "64_" not in text:
        return None
    first, releases = None, 0
    for found in _LIBRARY.finditer(text):
        start = found.start() - 3 * text.endswith("lib", 0, found.start())
        if (
            source.code[start] != " "
            or text[start - 1] not in "\"'/\\"
            or _in_comment(source, start)
        ):
            continue
        name = text[start : found.end()]
        if not (major := major_of(name)):
            return None
        first = first or (start, name)
        releases |= catalogue().of_major(major)
    return (*first, releases) if first else None


def _in_comment(source: Source, offset: int) -> bool:
    index = bisect_right(source.comments, offset, key=lambda comment: comment.start)
    return index > 0 and offset < source.comments[index - 1].end
