"""Bounds on the work that a header can ask for. Each is far above any real release."""

from .._errors import CodegenError, Location

HEADER_BYTES = 32 * 2**20  # of all files together, each time they are included
CODE_CHARACTERS = 2 * 2**20  # the same, without comments and white space
INCLUDE_DEPTH = 32
INCLUDES = 2_000
MACRO_DEPTH = 64  # macros that expand to macros
MACRO_CHARACTERS = 4_096  # of one macro's definition, or of one expansion
EXPANDED_CHARACTERS = 1_000_000  # of all expansions together
NESTING = 32  # brackets within brackets, and the pointers and arrays of one type
RUN_TOKENS = 20_000  # of one line, or between commas and semicolons outside parentheses


def exceeded(where: Location, what: str, limit: int) -> CodegenError:
    return CodegenError(
        f"{where}: {what} is past the limit of {limit:,}. "
        "No cuDNN release comes near it: check that this is the right header."
    )
