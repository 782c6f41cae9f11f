"""Where the nodes and edges of a tree go.

Positions are *along* the direction of growth and *across* it, so that one layout serves a tree
that grows downwards and one that grows to the right. Each subtree has a band of its own across
the page, which is why nothing can overlap.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from stattrees.output.figures.sheet import Block, Sheet
from stattrees.output.figures.style import INK
from stattrees.tree.tree import Tree

PADDING = 3.5  # inside a box
_STEM, _CLEARANCE, _GAP = 6.0, 2.0, 5.0


@dataclass
class Branches:
    """`boxes` holds the nodes that are shown split, and `edges` all shown nodes but the root."""

    tree: Tree
    boxes: Mapping[int, Block]
    edges: dict[int, Block]
    downwards: bool

    def __post_init__(self) -> None:
        self.start = {0: 0.0}
        self.fork: dict[int, float] = {}
        self.across: dict[int, float] = {}
        for node in self.boxes:  # parents come first
            self.fork[node] = self.start[node] + self._box(node)[0] + _STEM
            children = self.tree.children(node)
            longest = max(self._extent(self.edges[child])[0] for child in children)
            end = self.fork[node] + longest + 2 * (_STEM + _CLEARANCE)
            self.start |= dict.fromkeys(children, end)
        self.length = max(self.start.values())

    def room_for_label(self, leaf: int) -> float:
        """Edges to leaves run on to the end, and so have room to spare."""
        return self.length - self.fork[int(self.tree.parent[leaf])] - 2 * (_STEM + _CLEARANCE)

    def _extent(self, block: Block) -> tuple[float, float]:
        return (block.height, block.width) if self.downwards else (block.width, block.height)

    def _box(self, node: int) -> tuple[float, float]:
        along, across = self._extent(self.boxes[node])
        return along + 2 * PADDING, across + 2 * PADDING

    def spread(self, before: float, after: float) -> float:
        """Place the nodes across the page, given a leaf's room either side. Returns the total."""

        def place(node: int, edge: float) -> float:
            half = (self._extent(self.edges[node])[1] + _GAP) / 2 if node else 0.0
            if node not in self.boxes:
                self.across[node] = edge + max(before, half)
                return self.across[node] + max(after, half)
            half, end = max(half, (self._box(node)[1] + _GAP) / 2), edge
            for child in (children := self.tree.children(node)):
                end = place(child, end)
            middle = children[(len(children) - 1) // 2], children[len(children) // 2]
            centre = (self.across[middle[0]] + self.across[middle[1]]) / 2
            self.across[node] = centre
            if (shift := max(edge + half - centre, 0.0)) > 0:
                for below in self.across.keys() & set(self.tree.depth_first(node)):
                    self.across[below] += shift
            return max(end, centre + half) + shift

        return place(0, 0.0)

    def draw(self, sheet: Sheet, left: float, top: float) -> None:
        def point(along: float, across: float) -> tuple[float, float]:
            x, y = (across, along) if self.downwards else (along, across)
            return left + x, top + y

        def write(block: Block, along: float, across: float) -> tuple[float, float]:
            x, y = point(along + self._extent(block)[0] / 2, across)
            sheet.write(block, x, y - block.height / 2)
            return x, y

        paths = []
        for node, block in self.boxes.items():
            own, fork, children = self.across[node], self.fork[node], self.tree.children(node)
            x, y = write(block, self.start[node] + PADDING, own)
            width, height = block.width + 2 * PADDING, block.height + 2 * PADDING
            sheet.box(x - width / 2, y - height / 2, width, height, fc="white", ec=INK)
            paths.append([point(fork - _STEM, own), point(fork, own)])
            paths.append([point(fork, self.across[c]) for c in (children[0], children[-1])])
            for child in children:
                label, across = self.edges[child], self.across[child]
                write(label, fork + _STEM + _CLEARANCE, across)
                resume = fork + _STEM + 2 * _CLEARANCE + self._extent(label)[0]
                end = self.start[child] if child in self.boxes else self.length
                paths.append([point(fork, across), point(fork + _STEM, across)])
                paths.append([point(resume, across), point(end, across)])
        sheet.strokes(paths)
