"""The look that all figures share, their text, and how they are saved."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib import font_manager, rcsetup
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from stattrees.inputs.errors import InputError, listed
from stattrees.output.printing import (
    one_line,
)
from stattrees.output.writing import replacing

# Okabe and Ito's colours, with neighbours that differ in lightness. Pair them with `DASHES` or
# `MARKERS`, so that no meaning rests on colour alone.
PALETTE = ("#0072B2", "#E69F00", "#000000", "#56B4E9", "#D55E00", "#009E73", "#CC79A7", "#777777")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)))
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
ACCENT, TINT = PALETTE[0], "#BFDCEC"
INK, MUTED, RULE, FAINT = "#1A1A1A", "#555555", "#8C8C8C", "#E6E6E6"
FONT_SIZE = 8.0  # points

# Each character comes from the first of these that is installed and has it.
_FONTS = (
    *("Arial", "Liberation Sans", "DejaVu Sans", "Noto Sans CJK JP", "Noto Sans CJK SC"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("Arial Unicode MS", "Noto Sans Devanagari", "Noto Sans Thai"),
)
_INSTALLED = {font.name for font in font_manager.fontManager.ttflist}
FONTS = [name for name in _FONTS if name in _INSTALLED]

RC: dict[str, Any] = {
    "font.family": FONTS,
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,  # "$5 to $10" is no formula; so log axes need a plain formatter
    "text.hinting": "no_hinting",  # text is then as wide at every resolution
    "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
    "axes.titlesize": FONT_SIZE + 1,
    "axes.titleweight": "bold",
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.labelsize": FONT_SIZE - 1 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.pad": 2 for axis in "xy"},
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",  # text can be searched and edited
    "svg.hashsalt": "stattrees",
}
# Without a date, the same figure gives the same file.
_METADATA: dict[str, Any] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


@contextmanager
def styled() -> Iterator[None]:
    """Build figures inside `with styled():`, or in a function decorated with `@styled()`."""
    with matplotlib.style.context(["default", RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


class Figure(matplotlib.figure.Figure):
    """Keeps its style whenever it is drawn, and shows in a notebook without pyplot."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        FigureCanvasAgg(self)

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        with styled():
            super().savefig(fname, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(image := io.BytesIO(), format="png", dpi=200)
        return image.getvalue(), {"width": round(100 * self.get_figwidth())}


def plain(text: Any) -> str:
    """A user's label, on one line. Under `styled`, no character has a special meaning."""
    return one_line(str(text))


@cache
def fonts(bold: bool = False) -> list[Any]:
    weight = "bold" if bold else "normal"
    wanted = (font_manager.FontProperties(family=[name], weight=weight) for name in FONTS)
    return [font_manager.get_font(font_manager.findfont(font)) for font in wanted]


def font_with(character: str, bold: bool = False) -> Any:
    return next((font for font in fonts(bold) if font.get_char_index(ord(character))), None)


def save(figure: Figure, path: str | PathLike[str] | None, dpi: float = 300) -> Figure:
    """Write the figure, if there is a path, in the format of its ending. Returns the figure."""
    if path is None:
        return figure
    if not isinstance(path, str | PathLike) or Path(path).suffix.lower() not in _METADATA:
        raise InputError(f"path is {path!r}. Give a file name that ends in .png, .svg or .pdf.")
    ending = Path(path).suffix.lower()
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=dpi, metadata=_METADATA[ending])
    used = {character for text in figure.findobj(Text) for character in text.get_text()}
    if ending != ".svg" and (lost := sorted(c for c in used - {"\n"} if font_with(c) is None)):
        warnings.warn(
            f"'{path}' shows boxes for {listed(lost)}, which the figure's fonts lack. Save it as "
            ".svg, whose viewer supplies the fonts, or install Noto Sans for that script.",
            stacklevel=4,
        )
    return figure
