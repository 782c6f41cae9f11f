"""What is drawn and written for each leaf, by the kind of outcome."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stattrees.output.figures.labels import unbroken
from stattrees.output.figures.sheet import SMALL
from stattrees.output.figures.style import ACCENT, INK, MUTED, PALETTE, RULE, TINT
from stattrees.output.numbers import (
    counted,
    estimate_text,
    percent,
    rounded,
    time_text,
    to_precision,
    with_interval,
)
from stattrees.output.wording import NOT_REACHED, capitalised
from stattrees.stats.incidence import Incidence
from stattrees.stats.kaplan_meier import EventTable

_MOST_STEPS = 1000  # finer than a printed panel can show
_MOST_MARKS = 60
# Fills differ in lightness or in hatching, so that they survive a black-and-white print.
_FILLS = [
    {"facecolor": colour, "hatch": hatch, "edgecolor": MUTED}
    for colour, hatch in [
        (TINT, None),
        (PALETTE[1], None),
        (ACCENT, None),
        ("white", "//////"),
        (PALETTE[6], "......"),
        ("white", None),
        (PALETTE[3], "xxxxx"),
        (PALETTE[5], "\\" * 6),
    ]
]


@dataclass(frozen=True)
class Scale:
    """An axis that all panels share."""

    title: str
    low: float
    high: float
    ticks: Sequence[float]
    labels: Sequence[str]
    log: bool = False

    @classmethod
    def covering(cls, title: str, values: Any, length: float | None = None) -> "Scale":
        """With a `length`, the labels stand side by side and must fit in it."""
        values = np.asarray(values, float)
        low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
        margin = 0.06 * (high - low) or 0.1 * abs(high) or 1.0
        low, high = low - margin, high + margin
        return cls(title, low, high, *_ticks(low, high, length))

    @classmethod
    def of_shares(cls, title: str, most: float, sparse: bool = False) -> "Scale":
        tops = (m * 10.0**power for power in range(-9, 1) for m in (1, 2, 4, 6))
        top = next((top for top in tops if most <= top <= 1), 1.0) if most > 0 else 1.0
        ticks = np.linspace(0, top, 3 if sparse else 5).tolist()
        return cls(f"{title} (%)", 0.0, top, ticks, [rounded(100 * tick) for tick in ticks])

    def share(self, value: float) -> float:
        """How far along the axis a value lies."""
        low, own, high = (math.log(v) if self.log else v for v in (self.low, value, self.high))
        return (own - low) / (high - low)

    def apply(self, axes: Axes, name: str) -> None:
        if self.log:
            axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_ticks(self.ticks, self.labels)
        axis.set_ticks([], minor=True)
        axes.set(**{f"{name}lim": (self.low, self.high)})


def _ticks(
    low: float, high: float, length: float | None, least_width: float = 0.0
) -> tuple[list[float], list[str]]:
    """As many round values as have room for their labels."""
    for n_bins in range(6, 0, -1):
        locator = MaxNLocator(n_bins, steps=[1, 2, 5, 10], min_n_ticks=1)
        ticks = np.asarray(locator.tick_values(low, high))
        step = ticks[1] - ticks[0]
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        labels = [rounded(0.0 if abs(t) < step / 1e6 else t, 12) for t in ticks]
        widest = max([least_width, *map(SMALL.width, labels)])
        if length is None or length * step / (high - low) > widest + 4:
            break
    return ticks.tolist(), [label.replace("-", "−") for label in labels]


def _limits_whole(estimate: str) -> str:
    """Keeps an interval on one line."""
    value, bracket, limits = estimate.partition("(")
    return value + bracket + unbroken(limits)


class Panels:
    """The panels of some nodes. The `values` run upwards if `upright`, and otherwise across."""

    least_width = 76.0  # side by side
    row_height = 16.0  # one under another
    most_by_default = 32
    values: Scale
    time: Scale | None = None
    key: Sequence[tuple[str, dict[str, Any]]] = ()
    null: float | None = None  # the value at which a line runs through all panels
    note: str
    caution = ""  # printed even without a caption

    def __init__(self, model: Any, nodes: np.ndarray, title: str | None) -> None:
        self.estimates, self.nodes = model.estimates_, nodes
        self.outcome = title or model.schema_.outcome_label or str(model.outcome_name_)
        self.columns = self.estimates.columns(nodes)

    def set_scales(self, width: float, upright: bool) -> None:
        raise NotImplementedError

    def facts(self, k: int) -> list[str]:
        raise NotImplementedError

    def draw(self, axes: Axes, k: int, upright: bool) -> None:
        raise NotImplementedError

    def at_risk(self, k: int) -> list[str]:
        return []

    def _estimate(self, name: str, k: int) -> tuple[float, float, float]:
        value, low, high = (float(self.columns[name + end][k]) for end in ("", "_low", "_high"))
        return value, low, high


def _line(axes: Axes, upright: bool, places: Any, values: Any, **look: Any) -> None:
    """`places` lie between 0 and 1, across the axis of values."""
    look.setdefault("color", INK)
    axes.plot(*((places, values) if upright else (values, places)), **look)


def _bar(
    axes: Axes, upright: bool, place: float, breadth: float, low: float, high: float, **look: Any
) -> None:
    (axes.bar if upright else axes.barh)(place, high - low, breadth, low, linewidth=0.5, **look)


def _interval(axes: Axes, upright: bool, place: float, low: float, high: float) -> None:
    cap = "_" if upright else "|"
    _line(axes, upright, [place] * 2, [low, high], lw=0.9, marker=cap, ms=3.5, clip_on=False)


class ClassPanels(Panels):
    def __init__(self, model: Any, nodes: np.ndarray, title: str | None) -> None:
        super().__init__(model, nodes, title)
        names = self.estimates.names
        commonest = np.argsort(-self.estimates.shares[0], kind="stable")[: len(_FILLS)]
        self.classes = [1] if len(names) == 2 else sorted(commonest.tolist())
        self.shares = [f"share_{self.estimates.column_labels[c]}" for c in self.classes]
        self.note = "Bars show shares with 95% confidence intervals."
        self.title = f"{self.outcome}: {names[self.classes[0]]}"
        if len(self.classes) > 1:
            self.title, self.row_height = self.outcome, max(16.0, 6.0 * len(self.classes))
            self.key = [(names[c], fill) for c, fill in zip(self.classes, _FILLS, strict=False)]
        if len(names) > len(_FILLS):
            self.caution = f"Only the {len(_FILLS)} commonest of {len(names)} classes are drawn."

    def set_scales(self, width: float, upright: bool) -> None:
        most = np.nanmax([self.columns[s + end] for s in self.shares for end in ("", "_high")])
        self.values = Scale.of_shares(self.title, most, sparse=not upright and most < 0.01)

    def facts(self, k: int) -> list[str]:
        if len(self.shares) == 1:
            return [_limits_whole(with_interval(percent, *self._estimate(self.shares[0], k)))]
        predicted = self.estimates.labels.tolist().index(self.columns["predicted"].tolist()[k])
        return [f"Predicted: {self.estimates.names[predicted]}"]

    def draw(self, axes: Axes, k: int, upright: bool) -> None:
        step = min(0.84 / len(self.shares), 0.5 if upright else 0.7)
        for c, (name, fill) in enumerate(zip(self.shares, _FILLS, strict=False)):
            share, low, high = self._estimate(name, k)
            place = 0.5 + step * (c - (len(self.shares) - 1) / 2)
            _bar(axes, upright, place, 0.88 * step, 0.0, share, **fill)
            _interval(axes, upright, place, low, high)


class MeanPanels(Panels):
    """`spread` holds each node's 5th, 25th, 50th, 75th and 95th percentile, if rows are at hand."""

    def __init__(
        self, model: Any, nodes: np.ndarray, title: str | None, spread: np.ndarray | None
    ) -> None:
        super().__init__(model, nodes, title)
        self.spread = spread
        self.note = "Diamonds show means with 95% confidence intervals. " + (
            "Shading covers one standard deviation (SD) either side."
            if spread is None
            else "Boxes show medians and quartiles, and whiskers the 5th and 95th percentiles."
        )

    def set_scales(self, width: float, upright: bool) -> None:
        mean, low, high, sd = (self.columns[c] for c in ("mean", "mean_low", "mean_high", "sd"))
        spread = [mean - sd, mean + sd] if self.spread is None else self.spread.T
        values = [mean, low, high, *spread]
        self.values = Scale.covering(self.outcome, values, None if upright else width)

    def facts(self, k: int) -> list[str]:
        mean, low, high = self._estimate("mean", k)
        facts = [f"Mean {_limits_whole(estimate_text(mean, low, high))}"]
        if self.spread is None and not math.isnan(sd := self.columns["sd"][k]):
            facts[0] += ", " + unbroken(f"SD {to_precision(sd, high - mean)}")
        return facts

    def draw(self, axes: Axes, k: int, upright: bool) -> None:
        (mean, low, high), place = self._estimate("mean", k), 0.5
        if self.spread is not None:
            least, lower, median, upper, most = self.spread[k]
            box, breadth, place = (0.4, 0.3, 0.7) if upright else (0.32, 0.48, 0.8)
            _line(axes, upright, [box] * 2, [least, most], color=MUTED, lw=0.7, zorder=0.9)
            _bar(axes, upright, box, breadth, lower, upper, **_FILLS[0])
            across = [box - breadth / 2, box + breadth / 2]
            _line(axes, upright, across, [median] * 2, color=ACCENT, solid_capstyle="butt")
        elif (sd := self.columns["sd"][k]) > 0:
            _bar(axes, upright, place, 0.3 if upright else 0.6, mean - sd, mean + sd, color=TINT)
        _interval(axes, upright, place, low, high)
        _line(axes, upright, [place], [mean], marker="D", ms=3.2, mfc="white", mew=0.8)


class EffectPanels(Panels):
    def __init__(self, model: Any, nodes: np.ndarray, title: str | None) -> None:
        super().__init__(model, nodes, title)
        own = self.estimates
        self.is_ratio, self.name = own.effect.endswith("ratio"), own.effect.replace("_", " ")
        self.null = float(self.is_ratio)
        outcome = "" if own.tables else f" for {self.outcome}"
        outcome += f": {own.outcome_label}" if own.outcome_label else ""
        self.note = (
            f"Squares show {self.name}s{outcome}, of {own.treatment} = {own.arms[1]} (treated) "
            f"against {own.arms[0]}, with 95% confidence intervals. The line at "
            f"{self.null:g} marks no effect."
        )
        if len(nodes) > 1:
            self.caution = "Leaves were chosen to differ, so their differences are overstated."

    def set_scales(self, width: float, upright: bool) -> None:
        title, values = self.name.capitalize(), self.estimates.effects[self.nodes]
        values = np.append(values, float(self.is_ratio))
        if not self.is_ratio:
            self.values = Scale.covering(title, values, None if upright else width)
            return
        logs = np.log10(np.append(values[(values > 0) & (values < np.inf)], [0.5, 2])).clip(-3, 3)
        margin = 0.06 * np.ptp(logs)
        low, high = 10 ** (logs.min() - margin), 10 ** (logs.max() + margin)
        base = next(b for b in (2.0, 4.0, 10.0, 100.0) if math.log(high / low, b) < 5)
        ticks = [base**power for power in range(-5, 6) if low <= base**power <= high]
        self.values = Scale(title, low, high, ticks, [rounded(t, 3) for t in ticks], log=True)

    def facts(self, k: int) -> list[str]:
        estimate = estimate_text(*self._estimate("effect", k), self.is_ratio)
        estimate = _limits_whole(capitalised(estimate))
        return [f"{estimate}, " + unbroken(f"{self.columns['n_treated'][k]:,} treated")]

    def draw(self, axes: Axes, k: int, upright: bool) -> None:
        scale, (effect, *limits) = self.values, self._estimate("effect", k)
        ends = np.clip(limits, scale.low, scale.high)
        _line(axes, upright, [0.5] * 2, ends, lw=1.0)
        for limit, end, arrow in zip(limits, ends, "v^" if upright else "<>", strict=True):
            cap = arrow if limit != end else "_" if upright else "|"
            _line(axes, upright, [0.5], [end], marker=cap, ms=3.5, clip_on=False)
        _line(axes, upright, [0.5], [effect], marker="s", ms=4.5, color=ACCENT)


def thinned(times: np.ndarray, span: float, most: int) -> np.ndarray:
    """If there are more than `most`: the first, and the last in each such part of the span."""
    if len(times) <= most:
        return times
    keep = np.diff(np.floor(times / span * most), append=np.inf) > 0
    keep[0] = True
    return times[keep]


class CurvePanels(Panels):
    least_width, row_height, most_by_default = 104.0, 38.0, 16

    def __init__(
        self, model: Any, nodes: np.ndarray, title: str | None, times: Sequence[float]
    ) -> None:
        super().__init__(model, nodes, title)
        self.times, self.competing = times, self.estimates.has_competing_risks
        self.curves = [self._curve(node) for node in nodes.tolist()]
        self.start = min(self._start(curve.table) for curve in self.curves)
        self.end = max(curve.table.last_time for curve in self.curves)
        self.span = self.end - self.start or 1.0
        self.note = (
            f"{'Cumulative incidence' if self.competing else 'Kaplan–Meier'} curves with "
            "pointwise 95% confidence bands; ticks mark censoring. Brackets hold 95% confidence "
            "intervals."
        )
        if not self.competing:
            self.note += " Dotted lines mark medians."
            if any("NR" in self.facts(k)[-1] for k in range(len(nodes))):
                self.note += f" {NOT_REACHED}"
        if self.curves[0].table.entered is not None:
            self.note += " Risk sets allow for delayed entry."
            if thin := ", ".join(map(str, nodes[self.columns["thin_risk_set"]])):
                self.caution = f"Curves are unsteady where few are at risk early: node {thin}."

    def _curve(self, node: int) -> Any:
        if self.competing:
            return Incidence(self.estimates.table(node))
        return self.estimates.curve(node)

    @staticmethod
    def _start(table: EventTable) -> float:
        return 0.0 if table.entered is None else float(table.time[0])

    def _steps(self, curve: Any) -> np.ndarray:
        times = thinned(curve.table.time, self.span, _MOST_STEPS)
        return np.append(self._start(curve.table), times)

    def set_scales(self, width: float, upright: bool) -> None:
        title, most = "Survival", 1.0
        if self.competing:
            highs = [np.fmax(c.at(t := self._steps(c)), c.interval_at(t)[1]) for c in self.curves]
            title, most = "Cumulative incidence", max(high.max() for high in highs)
        self.values = Scale.of_shares(title, most, sparse=not upright)
        low, high = self.start, self.start + self.span
        widest = max(SMALL.width(f"{c.table.at_risk.max():,.0f}") for c in self.curves)
        ticks, labels = _ticks(low, high, width, widest)
        if len(self.times):
            ticks, labels = list(self.times), [rounded(time, 12) for time in self.times]
        self.time = Scale(self.outcome, min([low, *ticks]), max([high, *ticks]), ticks, labels)

    def at_risk(self, k: int) -> list[str]:
        assert self.time is not None
        table, times = self.curves[k].table, np.array(self.time.ticks)
        # Those who enter at the very start are at risk only just after it.
        if table.entered is not None:
            times = np.where(times == self.start, np.nextafter(times, np.inf), times)
        return [f"{n:z,.0f}" for n in table.at_risk_at(times)]

    def facts(self, k: int) -> list[str]:
        events = unbroken(counted(self.columns["events"][k], "event"))
        if self.competing:
            share = _limits_whole(with_interval(percent, *self._estimate("incidence", k)))
            return [
                f"{events}, {self.columns['competing'][k]:,} competing",
                unbroken(f"By time {rounded(self.columns['horizon'][k], 5)}:") + f" {share}",
            ]
        median = _limits_whole(with_interval(time_text, *self._estimate("median", k)))
        return [events, f"Median {median}"]

    def draw(self, axes: Axes, k: int, upright: bool) -> None:
        curve = self.curves[k]
        times, table = self._steps(curve), curve.table
        low, high = curve.interval_at(times)
        axes.fill_between(times, low, high, step="post", color=TINT, linewidth=0)
        axes.step(times, curve.at(times), where="post", color=ACCENT, lw=1.1, clip_on=False)
        marks = thinned(table.time[table.censored > 1e-9], self.span, _MOST_MARKS)
        axes.plot(marks, curve.at(marks), "|", color=INK, ms=3.2, mew=0.4, clip_on=False)
        if not self.competing and not math.isnan(median := self.columns["median"][k]):
            corner = [self.start, median, median], [0.5, 0.5, 0.0]
            axes.plot(*corner, color=RULE, lw=0.8, ls=(0, (1, 1.5)), zorder=1.5)
