"""What the charts share: wrapped text, keys, axis ticks, and charts with one row per item."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator

from stattrees.inputs import columns
from stattrees.inputs.errors import InputError, listed
from stattrees.output.figures import style
from stattrees.output.figures.labels import unbroken
from stattrees.output.figures.sheet import BODY, BOLD, Block
from stattrees.output.figures.style import FONT_SIZE, Figure, plain
from stattrees.output.numbers import rounded, short_cuts

WIDTH = 7.0  # inches: two columns of a journal
LINE = 1.25 * FONT_SIZE / 72
MOST_SERIES = len(style.PALETTE)
MOST_ROWS = 40
_DASHES = (*style.DASHES, (0, (4, 1.2, 1, 1.2, 1, 1.2)), (0, (2, 2.5)), (0, (9, 1.5, 3, 1.5)))


def inches(text: str, bold: bool = False) -> float:
    """The width of the longest line."""
    return max(map((BOLD if bold else BODY).width, text.split("\n"))) / 72


def wrapped(text: Any, width: float, max_lines: int = 3, bold: bool = False) -> str:
    """Broken into lines of at most `width` inches. What does not fit gives way to an ellipsis."""
    block = Block.of(str(text), BOLD if bold else BODY, 72 * width, max_lines)
    return "\n".join(line for line, _ in block.lines)


def typeset(rules: Iterable[Any]) -> list[str]:
    """With short cuts, and each comparison's sign on one line with the words beside it."""
    texts = (text.replace(" <= ", " ≤ ") for text in short_cuts(map(str, rules)))
    return [re.sub(" [≤<>=] ", lambda found: unbroken(found[0]), text) for text in texts]


def height_of(*texts: str) -> float:
    return LINE * sum(text.count("\n") + 1 for text in texts if text)


def new_figure(height: float, width: float = WIDTH, notes: Sequence[str] = ()) -> Figure:
    """The notes go under everything else, and add to the height."""
    note = wrapped(" ".join(filter(None, notes)), width - 0.2, 8)
    below = height_of(note) + 0.08 * bool(note)
    figure = Figure(figsize=(width, height + below))
    share = below / (height + below)
    figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share), h_pad=0.05, w_pad=0.06)
    if note:
        place = 0.08 / width, 0.05 / (height + below)
        figure.text(*place, note, color=style.MUTED, size=FONT_SIZE - 1, va="bottom")
    return figure


def line_style(k: int) -> dict[str, Any]:
    return {"color": style.PALETTE[k % MOST_SERIES], "linestyle": _DASHES[k % MOST_SERIES]}


def marker_style(k: int) -> dict[str, Any]:
    marker = style.MARKERS[k % len(style.MARKERS)]
    return {"color": style.PALETTE[k % MOST_SERIES], "marker": marker}


def key(figure: Figure, handles: Sequence[Any], labels: Sequence[Any]) -> None:
    """Above the axes, in as many columns as fit. The figure grows to hold it."""
    room = figure.get_figwidth() - 0.2
    texts = [wrapped(label, room - 0.7, 4) for label in labels]
    widest = max(map(inches, texts))
    n_columns = int(np.clip(room // (widest + 0.7), 1, len(texts)))
    legend = figure.legend(
        handles, [" "] * len(texts), loc="outside upper left", ncols=n_columns, handlelength=3
    )
    for shown, text in zip(legend.get_texts(), texts, strict=True):
        shown.set_text(text)  # matplotlib would drop a label that starts with an underscore
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def number_ticks(axis: Any, most: int = 5, percent: bool = False, whole: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=3))
    if percent:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:z.6g}%"))
    else:
        axis.set_major_formatter(FuncFormatter(lambda value, _: _number_text(value)))


def _number_text(value: float) -> str:
    """In full, since an offset or a factor in the axis's corner is easily overlooked."""
    return f"{value:z,.11g}".replace("-", "−")


def ratio_ticks(axes: Any, values: np.ndarray) -> None:
    """A logarithmic x axis that holds 1 and the values, with round numbers for ticks."""
    logs = np.log10(np.append(values[np.isfinite(values) & (values > 0)], [0.8, 1.25]))
    logs = logs.clip(-4, 4)
    span = np.ptp(logs)
    low, high = 10 ** (logs.min() - 0.05 * span), 10 ** (logs.max() + 0.05 * span)
    choices = (0.6, (1, 1.5, 2, 3, 5, 7)), (1.8, (1, 2, 5)), (3, (1, 3)), (np.inf, (1,))
    steps = next(own for widest, own in choices if span < widest)
    ticks = np.outer(10.0 ** np.arange(-4, 5, 1 if span < 5 else 2), steps).ravel()
    axes.set_xscale("log")
    axes.set_xticks(ticks[(ticks >= low) & (ticks <= high)])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: rounded(value)))
    axes.minorticks_off()
    axes.set_xlim(low, high)


def reference_line(axes: Any, x: float) -> None:
    axes.axvline(x, color=style.RULE, linewidth=0.7, linestyle=style.DASHES[1], zorder=1)


def shown_of(n_shown: int, n: int, what: str) -> str:
    """The note for a chart that leaves some items out."""
    return f"Shown: the {n_shown} {what}, of {n:,}." if n_shown < n else ""


def outcome_name(model: Any) -> str:
    return plain(model.schema_.outcome_label or model.outcome_name_)


def class_position(names: list[str], cls: Any) -> int:
    if (name := str(columns.plain(cls))) not in names:
        raise InputError(f"There is no class {cls!r}. Name one of {listed(names)}.")
    return names.index(name)


def predictor_name(predictor: Any) -> str:
    return plain(predictor.variable_label or predictor.name)


class Rows:
    """Panels side by side, with one labelled row per item, the first on top.

    `y` holds the middle of each row, in inches from the top.
    """

    def __init__(
        self,
        labels: Sequence[Any],
        notes: Sequence[str] = (),
        n_panels: int = 1,
        headings: Sequence[int] = (),
        label_width: float = 2.7,
        gap: float = 0.1,
    ) -> None:
        texts = [
            wrapped(text, label_width, 8, k in headings) for k, text in enumerate(typeset(labels))
        ]
        heights = np.array([height_of(text or " ") + gap for text in texts])
        self.y, total = heights.cumsum() - heights / 2, heights.sum()
        self.figure = new_figure(total + 0.95, notes=notes)
        self.panels = self.figure.subplots(1, n_panels, sharey=True, squeeze=False)[0]
        self.axes = self.panels[0]
        self.axes.set_yticks(self.y, texts, size=FONT_SIZE, ha="left")
        widest = max(inches(text, k in headings) for k, text in enumerate(texts))
        self.axes.set_ylim(total, 0)
        for k in headings:
            self.axes.get_yticklabels()[k].set_fontweight("bold")
        for axes in self.panels:
            axes.spines["left"].set_visible(False)
            axes.tick_params(axis="y", length=0, pad=72 * widest + 8)
            axes.grid(axis="x")
            number_ticks(axes.xaxis, 5 if n_panels == 1 else 4)
        self._used = dict.fromkeys(self.panels, 0.0)  # inches of text beside each

    def column(self, heading: str, cells: Sequence[str], axes: Any = None) -> None:
        """Text to the right of a panel, by default the first."""
        axes = axes or self.axes
        self._used[axes] += max(inches(heading, True), *map(inches, cells)) + 0.15
        options = {"xytext": (72 * self._used[axes], 0), "textcoords": "offset points"}
        options |= {"xycoords": axes.get_yaxis_transform(), "ha": "right"}
        axes.annotate(heading, (1, 0), va="bottom", weight="bold", annotation_clip=False, **options)
        for y, cell in zip(self.y, cells, strict=True):
            axes.annotate(cell, (1, y), va="center", annotation_clip=False, **options)


def intervals(axes: Any, y: Any, estimates: np.ndarray, k: int = 0, **options: Any) -> Any:
    """A marker and a line for each row of `estimates`: the value, its low and its high limit.

    Set the axis's limits first if they are not to follow the data. An arrowhead shows where an
    interval runs beyond them.
    """
    (value, low, high), y, look = estimates.T, np.asarray(y), marker_style(k) | options
    if not axes.get_autoscalex_on():
        left, right = axes.get_xlim()
        for beyond, edge, head in ((low < left, left, "<"), (high > right, right, ">")):
            if beyond.any():
                edges = np.full(beyond.sum(), edge)
                axes.plot(edges, y[beyond], head, color=look["color"], markersize=3, clip_on=False)
        low, high = low.clip(left, right), high.clip(left, right)
    known = np.isfinite(low + high)
    axes.hlines(y[known], low[known], high[known], color=look["color"], linewidth=1.1)
    return axes.plot(value, y, linestyle="none", markersize=4.5, gid="estimates", **look)[0]
