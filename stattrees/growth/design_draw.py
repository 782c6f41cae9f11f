"""Drawing a tree's cases as the survey did: whole clusters, or else cases, within strata."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from stattrees.compiled import kernel
from stattrees.growth.chance import advance, below, draw_cases
from stattrees.inputs.design import Design

_FINENESS = 2**30


@kernel
def _draw_units(
    state: np.uint64,
    starts: np.ndarray,
    size: int,
    replace: bool,
    numbers: np.ndarray,
    times: np.ndarray,
) -> None:
    """A stratum's fraction of a unit is rounded at random, so all units have the same chance."""
    state = advance(state)
    offset, n_drawn = below(state, _FINENESS) / _FINENESS, 0
    for h in range(len(starts) - 1):
        wanted = int(starts[h + 1] * size / starts[-1] + offset) - n_drawn
        own = times[starts[h] : starts[h + 1]]
        state = draw_cases(state, numbers[: len(own)], wanted, replace, own)
        n_drawn += wanted


class DesignDraw(NamedTuple):
    """A piece is the part of a row that lies in one unit. Units are numbered stratum by stratum."""

    row_of_piece: np.ndarray
    unit_of_piece: np.ndarray
    cases_of_piece: np.ndarray
    starts: np.ndarray  # of the strata among the units
    size: int  # in units
    replace: bool

    @classmethod
    def of(cls, design: Design, counts: np.ndarray, replace: bool) -> "DesignDraw":
        """A draw of all units. They are numbered as they appear, so their names decide nothing."""
        rows, stratum = np.arange(len(counts)), pd.factorize(design.stratum)[0]
        if design.clustered:
            unit = pd.factorize(design.unit)[0]
        else:
            rows = np.repeat(rows, counts.astype(np.intp))
            unit, counts = np.arange(len(rows)), np.ones(len(rows))
        stratum_of_unit = np.empty(unit.max() + 1, np.intp)
        stratum_of_unit[unit] = stratum[rows]
        place = np.argsort(np.argsort(stratum_of_unit, kind="stable"))
        starts = np.append(0, np.bincount(stratum_of_unit).cumsum())
        return cls(rows, place[unit], counts, starts, len(place), replace)

    def _times_drawn(self, seed: int) -> np.ndarray:
        numbers, times = np.arange(self.starts[-1], dtype=np.uint32), np.empty(self.starts[-1])
        _draw_units(np.uint64(seed), self.starts, self.size, self.replace, numbers, times)
        return times[self.unit_of_piece]

    def counts(self, seed: int) -> np.ndarray:
        """How many cases of each row the tree with this seed is grown on."""
        return np.bincount(self.row_of_piece, self.cases_of_piece * self._times_drawn(seed))

    def left_out(self, seed: int) -> np.ndarray:
        cases = self.cases_of_piece * (self._times_drawn(seed) == 0)
        return np.bincount(self.row_of_piece, cases).astype(np.intp)
