"""Markdown that reads well in a terminal too, and in which users' text stays text."""

import re
import unicodedata
from collections.abc import Sequence

from trace2perfetto.model.diagnostics import printable

LONGEST_NAME = 70

# "``"
BACKTICKS = re.compile(r"`+")


def code(text: str, *, whole: bool = False) -> str:
    """In a code span nothing is markup, a mention or a link."""
    text = printable(text) or " "
    text = text if whole or len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 3] + "..."
    fence = "`" * (1 + max(map(len, BACKTICKS.findall(text)), default=0))
    padding = " " if "`" in text else ""
    return fence + padding + text + padding + fence


def table(titles: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """The first `text_columns` are aligned left and the others right. Columns with nothing in them are left out."""
    kept = [index for index in range(len(titles)) if any(row[index] for row in rows)]
    # A bar divides cells even inside a code span, and a backslash before it would undo its escape.
    cells = [[row[index].replace("\\|", "\\ |").replace("|", "\\|") for index in kept] for row in (titles, *rows)]
    widths = [max(3, *map(_width, column)) for column in zip(*cells, strict=True)]
    is_left = [index < text_columns for index in kept]
    cells.insert(
        1, ["-" * width if left else "-" * (width - 1) + ":" for width, left in zip(widths, is_left, strict=True)]
    )
    lines = []
    for row in cells:
        padded = [
            cell + " " * (width - _width(cell)) if left else " " * (width - _width(cell)) + cell
            for cell, width, left in zip(row, widths, is_left, strict=True)
        ]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)


def percent(part: float, whole: float, decimals: int = 0) -> str:
    return f"{part / whole:.{decimals}%}" if whole else ""


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
