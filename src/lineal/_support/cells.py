"""CSV cells that a spreadsheet will not run as formulas, and that read back as they were."""

import re

# A formula may start a cell, or follow a semicolon: some spreadsheets split there, whatever the separator is.
# Apostrophes that are there already get one more, so that exactly one can be taken away again.
_FORMULA = r"""(?=['\s"]*[=+\-@])"""
_BEFORE_FORMULA, _GUARD = re.compile(rf"(^|;){_FORMULA}"), re.compile(rf"(^|;)'{_FORMULA}")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def escaped(text: str) -> str:
    """`text` with an apostrophe before whatever could start a formula."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _BEFORE_FORMULA.sub(r"\1'", text)


def unescaped(cell: str) -> str:
    """The inverse of `escaped`."""
    return _GUARD.sub(r"\1", cell) if "'" in cell else cell
