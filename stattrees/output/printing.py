"""Plain text: paragraphs, lists and aligned tables."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

WIDTH = 100


def one_line(text: str) -> str:
    """Line breaks and control codes in a label would wreck the table, or the console."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(one_line(text), width, subsequent_indent=indent, break_on_hyphens=False)


def paragraph(text: str, indent: str = "") -> str:
    return "\n".join(wrapped(text, WIDTH, indent))


def aligned(columns: Mapping[str, Iterable[Any]], n_left: int = 1, indent: str = "") -> list[str]:
    """A table's lines. The first `n_left` columns are set flush left, as is one named "rule"."""
    padded = []
    for k, (heading, values) in enumerate(columns.items()):
        cells = [one_line(str(cell)) for cell in (heading, *values)]
        pad, width = (
            str.ljust if k < n_left or heading == "rule" else str.rjust,
            max(map(len, cells)),
        )
        padded.append([pad(cell, width) for cell in cells])
    return [(indent + "  ".join(row)).rstrip() for row in zip(*padded, strict=True)]


def more(n_hidden: int, where: str, indent: str = "") -> list[str]:
    """The line under a table that was cut short."""
    return [f"{indent}... and {n_hidden:,} more in {where}"] if n_hidden > 0 else []


def bullets(title: str, items: Sequence[str]) -> list[str]:
    return ["", title, *(paragraph(f"- {item}", "  ") for item in items)] if items else []


def notices_text(notices: Sequence[str]) -> list[str]:
    return bullets("Notes", notices)
