"""What a report is made of. Text is always plain: only the writers add markup."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from stattrees.inputs.errors import InputError
from stattrees.output.report.cells import Cells, table_cells

MOST_ROWS = 100  # of a table on the page


@dataclass(frozen=True)
class Text:
    """Its style is "plain", "note", "absent" (with the reason) or "failed" (likewise)."""

    kind: ClassVar[str] = "text"
    text: str
    style: str = "plain"


@dataclass(frozen=True)
class Items:
    kind: ClassVar[str] = "items"
    items: list[str]


@dataclass(frozen=True, eq=False)
class Table:
    """The workbook holds `data`. The page shows `shown`, by default the same, rounded."""

    kind: ClassVar[str] = "table"
    title: str
    data: pd.DataFrame
    shown: pd.DataFrame | None = None
    exploratory: bool = False
    folded: bool = False
    most_rows: int = MOST_ROWS
    verbatim: str | None = None  # a column that bears the user's name and values

    @property
    def cells(self) -> Cells:
        table = self.data if self.shown is None else self.shown
        return table_cells(table.head(self.most_rows), self.verbatim)


@dataclass(frozen=True)
class Chart:
    """Drawn only for the page."""

    kind: ClassVar[str] = "chart"
    title: str
    draw: Callable[[], Any]
    exploratory: bool = False


@dataclass(frozen=True)
class Branch:
    """A node of the collapsible tree, with all below it."""

    kind: ClassVar[str] = "branch"
    node: int
    label: str
    estimates: list[tuple[str, str]]
    decision: str
    rule: str
    candidates: Table | None
    children: list["Branch"] = field(default_factory=list)
    n_hidden: int = 0  # children that are not shown


Block = Text | Items | Table | Chart | Branch


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: list[Section]


def note(text: str) -> Text:
    return Text(text, "note")


def absent(reason: str) -> Text:
    return Text(reason, "absent")


def excuse(error: Exception) -> Text:
    if isinstance(error, InputError):
        return absent(f"Not available. {error}")
    return Text(f"This part could not be computed ({type(error).__name__}: {error}).", "failed")


def guarded(blocks: Iterable[Block]) -> Iterator[Block]:
    """A generator's blocks, and the reason if it stops short. One part never costs the rest."""
    try:
        yield from blocks
    except Exception as error:
        yield excuse(error)
