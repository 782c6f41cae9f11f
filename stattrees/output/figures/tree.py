"""The figure of a single tree: branches, a panel for each leaf, and a caption."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from stattrees.analysis.spread import percentiles
from stattrees.growth.stopping import Stop
from stattrees.inputs.errors import InputError
from stattrees.inputs.settings import time_points, whole_number
from stattrees.output.figures.labels import (
    DAGGER,
    edge_text,
    evidence_text,
    predictor_text,
    size_text,
    unbroken,
)
from stattrees.output.figures.layout import PADDING, Branches
from stattrees.output.figures.panels import (
    ClassPanels,
    CurvePanels,
    EffectPanels,
    MeanPanels,
    Panels,
    Scale,
)
from stattrees.output.figures.sheet import BODY, BOLD, ELLIPSIS, QUIET, SMALL, Block, Sheet
from stattrees.output.figures.style import MUTED, RULE, Figure, save, styled
from stattrees.output.numbers import counted, short_cuts
from stattrees.output.wording import WEIGHTED, method_sentence
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.effects import EffectEstimates
from stattrees.tree.estimates import ClassEstimates
from stattrees.tree.rules import node_conditions
from stattrees.tree.tree import Tree

MOST_LEAVES = 100
_DEFAULT_DEPTH = 5
# Lengths are in points. A journal's page holds about 520 across.
_PAGE_WIDTH, _LANDSCAPE_WIDTH, _MARGIN = 520.0, 790.0, 6.0
_PANEL_HEIGHT, _ROW_WIDTH = 92.0, 132.0
_TICKS, _AT_RISK = 14.0, 10.0  # the height of a line of tick labels, and of numbers at risk
_LEAF_FILL = "#F2F2F2"


def plot_tree(
    model: Any,
    path: str | PathLike[str] | None = None,
    max_depth: int | None = None,
    *,
    study: Any = None,
    layout: str | None = None,
    outcome_label: str | None = None,
    times: Any = (),
    caption: bool = True,
) -> Figure:
    """See `SingleTree.plot`. A study lends its rows, for the boxes of a numeric outcome."""
    check_is_fitted(model)
    if layout not in (None, "down", "right"):
        raise InputError(f"layout is {layout!r}. Give 'down' or 'right', or leave it out.")
    has_curves = isinstance(model.estimates_, SurvivalEstimates)
    if len(points := np.unique(time_points(times))) and not has_curves:
        raise InputError("times applies to survival curves only. Leave it out.")
    depth = _depth(model.tree_, max_depth, (CurvePanels if has_curves else Panels).most_by_default)
    while True:
        panels = _panels(model, _ends(model.tree_, depth), study, outcome_label, points.tolist())
        figure = _Drawing(model, panels, depth, caption).figure(layout)
        is_printable = 72 * figure.get_figwidth() <= _LANDSCAPE_WIDTH
        if is_printable or depth <= 1 or max_depth is not None or layout == "down":
            return save(figure, path)
        depth -= 1


def _ends(tree: Tree, depth: int) -> np.ndarray:
    """The nodes that get a panel when the tree is cut at a depth."""
    return np.flatnonzero((tree.depth == depth) | (tree.is_leaf & (tree.depth < depth)))


def _depth(tree: Tree, max_depth: Any, most_by_default: int) -> int:
    full = len(tree.levels) - 1
    if max_depth is None:
        depths = range(min(full, _DEFAULT_DEPTH) + 1)
        limits = (MOST_LEAVES if depth <= 1 else most_by_default for depth in depths)
        return max(d for d, most in enumerate(limits) if len(_ends(tree, d)) <= most)
    depth = min(whole_number("max_depth", max_depth, 0), full)
    if (n_ends := len(_ends(tree, depth))) > MOST_LEAVES:
        deepest = next(d for d in range(depth) if len(_ends(tree, d + 1)) > MOST_LEAVES)
        raise InputError(
            f"max_depth = {max_depth} would draw {n_ends:,} leaves, and a figure holds at most "
            f"{MOST_LEAVES}. Give a max_depth of {deepest} or less."
        )
    return depth


def _panels(
    model: Any, nodes: np.ndarray, study: Any, title: str | None, times: Sequence[float]
) -> Panels:
    if isinstance(model.estimates_, SurvivalEstimates):
        return CurvePanels(model, nodes, title, times)
    if isinstance(model.estimates_, EffectEstimates):
        return EffectPanels(model, nodes, title)
    if isinstance(model.estimates_, ClassEstimates):
        return ClassPanels(model, nodes, title)
    spread = None if study is None else percentiles(study, nodes, [5, 25, 50, 75, 95])
    return MeanPanels(model, nodes, title, spread)


def _widest(texts: Sequence[str]) -> float:
    return max(map(SMALL.width, texts), default=0.0)


class _Drawing:
    def __init__(self, model: Any, panels: Panels, depth: int, caption: bool) -> None:
        self.model, self.panels, self.depth, self.caption = model, panels, depth, caption
        self.tree: Tree = model.tree_
        self.ends: list[int] = panels.nodes.tolist()
        self.small_base = panels.columns.get("small_base", np.zeros(len(self.ends), bool))
        shown, _ = self.tree.cut_back(panels.nodes, Stop.BY_HAND)  # keeps the nodes' numbers
        self.splits: list[int] = np.flatnonzero(~shown.is_leaf).tolist()
        edges = (edge_text(shown, k, own) for k, own in enumerate(node_conditions(shown)) if k)
        self.edges = dict(enumerate(short_cuts(edges), start=1))

    @styled()
    def figure(self, layout: str | None) -> Figure:
        fit_side_by_side = len(self.ends) * (self.panels.least_width + 12) <= 1.15 * _PAGE_WIDTH
        if layout == "down" or (layout is None and fit_side_by_side):
            return self._downwards()
        return self._rightwards()

    def _downwards(self) -> Figure:
        panels, n = self.panels, len(self.ends)
        width = float(np.clip((_PAGE_WIDTH - 50) / n - 14, panels.least_width, 170))
        width = width if isinstance(panels, CurvePanels) else min(width, 110)
        width = self._set_scales(width, True)
        overhang = self._overhang(panels.time)
        branches = self._branches(max(width, 100), width, True)
        half = width / 2 + max(overhang + 3, 6)
        breadth, headings = branches.spread(half, half), self._headings(width)
        title = Block.of(panels.values.title, BODY, _PANEL_HEIGHT + 16)
        labels = max(_widest(panels.values.labels) + 8, 27 + overhang if panels.time else 0)
        centres = [branches.across[node] for node in self.ends]
        first = min(centres) - width / 2
        left = _MARGIN + max(title.height + labels - first, 0)
        heading_height = max(block.height for block in headings) + 2 * PADDING
        top = _MARGIN + branches.length + heading_height + 9
        bottom = top + _PANEL_HEIGHT
        below = Block.of(panels.time.title, BODY, breadth) if panels.time else Block()
        foot = bottom + (_TICKS + below.height + _AT_RISK + 2 if panels.time else 6)
        sheet = self._sheet(left + breadth + _MARGIN, foot, branches, [*headings, title, below])
        branches.draw(sheet, left, _MARGIN)
        sheet.write_upwards(title, left + first - labels - title.height, top + _PANEL_HEIGHT / 2)
        for k, node in enumerate(self.ends):
            x, y = left + centres[k] - width / 2, _MARGIN + branches.length
            self._heading_box(sheet, node, x, y, width, heading_height)
            sheet.write(headings[k], x + width / 2, y + PADDING)
            axes = self._panel(sheet.axes(x, top, width, _PANEL_HEIGHT), k, True)
            axes.tick_params(labelleft=(is_first := x < left + first + 1))
            self._at_risk(sheet, k, x, bottom + _TICKS, width, is_first)
        if panels.null is not None:
            y, last = bottom - _PANEL_HEIGHT * panels.values.share(panels.null), max(centres)
            sheet.strokes([[(left + first, y), (left + last + width / 2, y)]], MUTED)
        sheet.write(below, left + breadth / 2, bottom + _TICKS + _AT_RISK + 2)
        return sheet.figure

    def _rightwards(self) -> Figure:
        panels, height = self.panels, self.panels.row_height
        # A few curves have room to be larger, and for times under each.
        is_roomy = isinstance(panels, CurvePanels) and len(self.ends) <= 8
        height += 14 * is_roomy
        width = self._set_scales(_ROW_WIDTH + 30 * is_roomy, False)
        scale, headings = panels.time or panels.values, self._headings(118 if panels.time else 140)
        heading_width = max(block.width for block in headings) + 2 * PADDING
        side = Block.of(panels.values.title, BODY, 200) if panels.time else Block()
        overhang = self._overhang(scale)
        gap = side.height + 32 + overhang if panels.time else max(overhang, 8)
        rest = heading_width + gap + width + overhang + 2 * _MARGIN
        for wrap in (110, 90, 75, 62):
            branches = self._branches(wrap, wrap, False)
            if branches.length + rest <= _PAGE_WIDTH:
                break
        for node in self.edges.keys() & self.ends:
            room = branches.room_for_label(node) + 1e-6
            branches.edges[node] = Block.of(self.edges[node], BODY, room)
        half = max(height, max(block.height for block in headings) + PADDING) / 2 + 1.5
        after = max(half, height / 2 + _AT_RISK + 11 + 10 * is_roomy) if panels.time else half
        breadth = branches.spread(half, after)
        below = Block.of(scale.title, BODY, width + 2 * overhang)
        rows = [branches.across[node] for node in self.ends]
        is_tall = breadth > 250 and not is_roomy  # and so has the scale at the top as well
        top = _MARGIN + max(_TICKS * is_tall + height / 2 - min(rows), side.width / 2 - breadth / 2)
        top = max(top, _MARGIN)
        bottom = top + max(rows) + height / 2 + _TICKS + _AT_RISK * bool(panels.time)
        foot = max(bottom + below.height, top + breadth / 2 + max(breadth, side.width) / 2)
        sheet = self._sheet(branches.length + rest, foot, branches, [*headings, below])
        branches.draw(sheet, _MARGIN, top)
        left = _MARGIN + branches.length
        x = left + heading_width + gap
        for k, node in enumerate(self.ends):
            y, own = top + rows[k], headings[k].height
            self._heading_box(
                sheet, node, left, y - (own + PADDING) / 2, heading_width, own + PADDING
            )
            sheet.write(headings[k], left + PADDING, y - own / 2, "left")
            axes = self._panel(sheet.axes(x, y - height / 2, width, height), k, False)
            has_scale = rows[k] == max(rows) or is_roomy
            is_first = rows[k] == min(rows) and is_tall
            axes.tick_params(labelbottom=has_scale, labeltop=is_first, top=is_first)
            axes.spines["top"].set_visible(is_first)
            if not panels.time:
                axes.tick_params(bottom=has_scale)
                axes.spines["bottom"].set_visible(has_scale)
            self._at_risk(sheet, k, x, y + height / 2 + (_TICKS if has_scale else 4), width, True)
        if panels.null is not None:
            ends = min(rows) - height / 2, max(rows) + height / 2
            sheet.strokes([[(x + width * scale.share(panels.null), top + y) for y in ends]], MUTED)
        sheet.write_upwards(side, left + heading_width + 4, top + breadth / 2)
        sheet.write(below, x + width / 2, bottom)
        return sheet.figure

    def _set_scales(self, width: float, upright: bool) -> float:
        """Returns the panels' width, which grows if the times that were asked for need it."""
        self.panels.set_scales(width, upright)
        if (time := self.panels.time) is None or len(time.ticks) < 2:
            return width
        closest = np.diff(time.ticks).min() / (time.high - time.low)
        needed = (2 * self._overhang(time) + 3) / closest
        if needed > _PAGE_WIDTH:
            raise InputError("times are too close for their labels. Give fewer, or spread them.")
        return max(width, needed)

    def _overhang(self, scale: Scale | None) -> float:
        """How far a label at the end of a horizontal axis can reach beyond it."""
        at_risk = [text for k in range(len(self.ends)) for text in self.panels.at_risk(k)]
        return _widest([*scale.labels, *at_risk]) / 2 if scale else 0.0

    def _branches(self, box_width: float, edge_width: float, downwards: bool) -> Branches:
        boxes = {}
        for node in self.splits:
            size = f"{unbroken(f'Node {node},')} {size_text(self.tree, node)}"
            boxes[node] = (
                Block.of(size, QUIET, box_width)
                + Block.of(predictor_text(self.tree, node), BOLD, box_width)
                + Block.of(evidence_text(self.model, node), SMALL, box_width)
            )
        edges = {node: Block.of(text, BODY, edge_width) for node, text in self.edges.items()}
        return Branches(self.tree, boxes, edges, downwards)

    def _headings(self, width: float) -> list[Block]:
        headings, width = [], width - 2 * PADDING
        for k, node in enumerate(self.ends):
            name = f"{unbroken(f'Node {node},')} {size_text(self.tree, node)}"
            block = Block.of(name + "†" * bool(self.small_base[k]), BOLD._replace(size=7.5), width)
            facts = (Block.of(text, SMALL, width, 4) for text in self.panels.facts(k))
            headings.append(sum(facts, block))
        return headings

    def _heading_box(self, sheet: Sheet, node: int, *place: float) -> None:
        if self.tree.is_leaf[node]:
            sheet.box(*place, fc=_LEAF_FILL, ec=RULE)
        else:
            sheet.box(*place, fc="white", ec=RULE, linestyle=(0, (4, 2)), linewidth=0.9)

    def _panel(self, axes: Axes, k: int, upright: bool) -> Axes:
        panels = self.panels
        axes.set_label(f"node {self.ends[k]}")
        axes.set(autoscale_on=False, facecolor="none")
        values, other = ("y", "x") if upright or panels.time else ("x", "y")
        panels.values.apply(axes, values)
        if panels.time:
            panels.time.apply(axes, other)
        else:
            Scale("", *((0, 1) if upright else (1, 0)), [], []).apply(axes, other)
            axes.spines["left"].set_visible(upright)
        axes.xaxis.grid(not upright)
        axes.yaxis.grid(values == "y")
        if panels.null is not None:
            axes.grid(False)
        panels.draw(axes, k, upright)
        return axes

    def _at_risk(
        self, sheet: Sheet, k: int, left: float, top: float, width: float, named: bool
    ) -> None:
        if (time := self.panels.time) is None:
            return
        for tick, text in zip(time.ticks, self.panels.at_risk(k), strict=True):
            sheet.write(Block(((text, QUIET),)), left + width * time.share(tick), top)
        if named:
            sheet.write(Block((("At risk", QUIET),)), left - self._overhang(time) - 4, top, "right")

    def _sheet(self, width: float, top: float, branches: Branches, blocks: list[Block]) -> Sheet:
        """A sheet with the key and the caption written from `top` down."""
        width = max(width, 200.0)
        room, x, top, line_height, key = width - 2 * _MARGIN, 0.0, top + 6, 0.0, []
        for name, fill in self.panels.key:
            block = Block.of(name, BODY, room - 12, 3)
            if x + 12 + block.width > room:
                x, top, line_height = 0.0, top + line_height, 0.0
            key.append((block, fill, _MARGIN + x, top))
            x, line_height = x + block.width + 24, max(line_height, block.height + 3)
        blocks = [*blocks, *branches.boxes.values(), *branches.edges.values(), *(k[0] for k in key)]
        notes = self._notes(any(block.shortened for block in blocks))
        caption = Block.of(notes, QUIET, room, 40) if notes else Block()
        sheet = Sheet(width, top + line_height + caption.height + _MARGIN)
        for block, fill, x, y in key:
            sheet.box(x, y + 1, 8, 8, boxstyle="square,pad=0", **fill)
            sheet.write(block, x + 12, y, "left")
        sheet.write(caption, _MARGIN, top + line_height, "left")
        return sheet

    def _notes(self, shortened: bool) -> str:
        """What a reader would be misled without is said even if there is to be no caption."""
        tree, notes = self.tree, []
        if not tree.is_leaf[self.ends].all():
            notes.append(
                f"Cut at depth {self.depth} of {len(tree.levels) - 1}: dashed nodes split further, "
                f"and the whole tree has {counted(len(tree.leaves), 'leaf', 'leaves')}."
            )
        if self.caption:
            notes.append(self.panels.note)
            if "population" in self.panels.columns:
                notes.append(WEIGHTED)
            notes.append(method_sentence(self.model))
            if self.splits:
                notes.append("Intervals do not allow for the choice of the tree.")
        notes.append(self.panels.caution)
        if self.small_base.any():
            notes.append(DAGGER)
        if shortened:
            notes.append(f"Labels that end in {ELLIPSIS} are shortened.")
        return " ".join(filter(None, notes))
