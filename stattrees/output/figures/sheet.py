"""Text that is measured before it is placed, and a figure to place it on. Lengths are in points."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ft2font import LoadFlags
from matplotlib.patches import FancyBboxPatch
from matplotlib.transforms import Affine2D

from stattrees.output.figures.style import FONT_SIZE, INK, MUTED, RULE, Figure, font_with, plain

ELLIPSIS = "…"
_LEADING = 1.25


class Font(NamedTuple):
    size: float = FONT_SIZE
    bold: bool = False
    colour: str = INK

    def width(self, text: str) -> float:
        return self.size * sum(_advance(character, self.bold) for character in text)


BODY, BOLD = Font(), Font(bold=True)
SMALL, QUIET = Font(FONT_SIZE - 1), Font(FONT_SIZE - 1, colour=MUTED)


@cache
def _advance(character: str, bold: bool) -> float:
    """A character's width in ems. Laying out each trial line would take most of a figure's time."""
    if (font := font_with(character, bold)) is None:
        return 1.2  # the box that stands in for it
    font.set_size(100, 72)
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100


def _lines(text: str, font: Font, width: float) -> Iterator[str]:
    """Break after a space, else a no-break space, else one of _ / -, else anywhere."""

    def pieces(text: str, patterns: Sequence[str]) -> Iterator[str]:
        for piece in re.findall(patterns[0], text):
            fits = font.width(piece.rstrip()) <= width or len(patterns) == 1
            yield from [piece] if fits else pieces(piece, patterns[1:])

    line = ""
    for piece in pieces(text, ["[^ ]+ *", r".\S*\s*", ".[^_/-]*[_/-]* *", "."]):
        if line and font.width((line + piece).rstrip()) > width:
            yield line.rstrip()
            line = ""
        line += piece
    yield line.rstrip()


@dataclass(frozen=True)
class Block:
    """Lines of text, one under another."""

    lines: tuple[tuple[str, Font], ...] = ()
    shortened: bool = False

    @classmethod
    def of(cls, text: str, font: Font, width: float, most_lines: int = 10) -> "Block":
        lines: list[tuple[str, Font]] = []
        for line in _lines(plain(text), font, width):
            if len(lines) == most_lines:
                return cls((*lines[:-1], (lines[-1][0][:-2] + ELLIPSIS, font)), True)
            lines.append((line, font))
        return cls(tuple(lines))

    def __add__(self, other: "Block") -> "Block":
        return Block(self.lines + other.lines, self.shortened or other.shortened)

    @property
    def width(self) -> float:
        return max((font.width(text) for text, font in self.lines), default=0.0)

    @property
    def height(self) -> float:
        return _LEADING * sum(font.size for _, font in self.lines)


class Sheet:
    """A figure whose origin is its top left corner."""

    def __init__(self, width: float, height: float) -> None:
        self.figure, self.width, self.height = Figure((width / 72, height / 72)), width, height
        to_shares = Affine2D().scale(1 / width, -1 / height).translate(0, 1)
        self.transform = to_shares + self.figure.transFigure

    def write(self, block: Block, x: float, top: float, align: str = "center") -> None:
        for text, font in block.lines:
            self._text(text, font, x, top + 0.95 * font.size, ha=align)
            top += _LEADING * font.size

    def write_upwards(self, block: Block, left: float, y: float) -> None:
        for text, font in block.lines:
            turned = {"rotation": 90, "rotation_mode": "anchor"}
            self._text(text, font, left + 0.95 * font.size, y, ha="center", **turned)
            left += _LEADING * font.size

    def _text(self, text: str, font: Font, x: float, y: float, **options: Any) -> None:
        options |= {"size": font.size, "weight": "bold" if font.bold else "normal"}
        text = text.replace("\N{NO-BREAK SPACE}", " ")
        self.figure.text(x, y, text, color=font.colour, transform=self.transform, **options)

    def box(self, left: float, top: float, width: float, height: float, **look: Any) -> None:
        look = {"boxstyle": "round,pad=0,rounding_size=2.5", "linewidth": 0.6, **look}
        box = FancyBboxPatch((left, top), width, height, transform=self.transform, **look)
        self.figure.add_artist(box)

    def strokes(self, paths: Sequence[Sequence[tuple[float, float]]], colour: str = RULE) -> None:
        look: dict[str, Any] = {"colors": colour, "linewidths": 0.8, "capstyle": "projecting"}
        self.figure.add_artist(LineCollection(paths, transform=self.transform, zorder=0, **look))

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        corner = left / self.width, 1 - (top + height) / self.height
        return self.figure.add_axes((*corner, width / self.width, height / self.height))
