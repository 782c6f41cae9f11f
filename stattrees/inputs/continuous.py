"""Continuous columns to codes. Three routes give the same codes, each the quickest somewhere."""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import kernel
from stattrees.inputs.binning import Binning, merge_into_bins
from stattrees.inputs.predictors import Source
from stattrees.inputs.ranks import empty_ranks, rank

# Short columns are coded several at a time, in blocks that stay in the processor's cache.
BLOCK_CELLS = 2**14
# Up to this many bins, comparing every value with every edge is quicker than ranking.
_FEW_BINS = 32


class Block(NamedTuple):
    """The codes of neighbouring predictors, valid until the next block is made."""

    codes: np.ndarray
    sizes: np.ndarray  # k + 1 for each
    lowest: np.ndarray
    highest: np.ndarray


class Coder:
    """Codes continuous columns, up to `width` at a time, in one workspace."""

    def __init__(self, width: int, counts: np.ndarray, binning: Binning) -> None:
        n_rows = len(counts)
        self.binning = binning
        self.rule = int(binning.n_bins or 0), bool(binning.spss)
        self.counts = counts if binning.n_bins and counts.max() > 1 else np.empty(0)
        self.below = np.empty(len(self.counts) + 1, np.int64)
        self.values = np.empty((width, n_rows))
        self.ranks = empty_ranks(width, n_rows)
        lowest = np.empty(width * binning.most_codes(n_rows))
        highest = np.empty_like(lowest) if binning.n_bins else lowest
        self.result = Block(
            np.empty((width, n_rows), np.uint32), np.empty(width, np.int64), lowest, highest
        )

    def code(self, sources: list[Source]) -> Block:
        values = self.values[: len(sources)]
        for row, source in zip(values, sources, strict=True):
            row[:] = source.values()
        if 0 < self.rule[0] <= _FEW_BINS and len(self.counts) == 0:
            return self._by_edges(values)
        if values.shape[1] >= BLOCK_CELLS and _is_tallyable(values[0]):  # a block of one
            return self._by_tally(values[0])
        return self._by_ranks(values)

    def _by_edges(self, values: np.ndarray) -> Block:
        """Find the bins in a sorted copy. Reading memory in order suits long columns."""
        rising = self.ranks.keys[: len(values)].view(np.float64)
        rising[:] = values
        rising.sort()
        used = _code_by_edges(values, rising, self.ranks.first[0], *self.rule, *self.result)
        return self._filled(len(values), used)

    def _by_ranks(self, values: np.ndarray) -> Block:
        rank(values, self.ranks)
        used = _code_by_ranks(
            values, *self.ranks, self.counts, self.below, *self.rule, *self.result
        )
        return self._filled(len(values), used)

    def _by_tally(self, values: np.ndarray) -> Block:
        """Code the frequency table of a column of whole numbers, then look each row up in it."""
        smallest = np.fmin.reduce(values)
        slots = self.ranks.keys[0]
        values -= smallest - 1
        slots[:] = np.fmax(values, 0, out=values)  # slot 0 is for missing values
        cases = np.bincount(slots, self.counts if len(self.counts) else None)
        filled = np.flatnonzero(cases[1:]) + 1
        table = Coder(1, cases[filled].astype(float), self.binning)
        block = table._by_ranks((smallest - 1 + filled)[np.newaxis])
        lookup = np.zeros(len(cases), np.uint32)
        lookup[filled] = block.codes[0]
        lookup.take(slots, out=self.result.codes[0], mode="clip")
        return block._replace(codes=self.result.codes[:1])

    def _filled(self, n_columns: int, used: int) -> Block:
        codes, sizes, lowest, highest = self.result
        return Block(codes[:n_columns], sizes[:n_columns], lowest[:used], highest[:used])


def _is_tallyable(values: np.ndarray) -> bool:
    """Whether the values are whole numbers in a range much shorter than the column."""
    parts = (values[start : start + BLOCK_CELLS] for start in range(0, len(values), BLOCK_CELLS))
    if any((np.floor(part) < part).any() for part in parts):
        return False
    smallest, largest = np.fmin.reduce(values), np.fmax.reduce(values)
    return -(2**52) < smallest < 2**52 and largest < smallest + len(values) // 8


@kernel
def _code_by_ranks(
    block: np.ndarray,
    all_keys: np.ndarray,
    row_mask: int,
    all_first: np.ndarray,
    n_distinct: np.ndarray,
    counts: np.ndarray,
    below: np.ndarray,
    n_bins: int,
    spss: bool,
    all_codes: np.ndarray,
    sizes: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
) -> int:
    """Fill a `Block` from `Ranks`, and return how much of `lowest` and `highest` is used.

    Empty `counts` stand for one case in each row, and zero `n_bins` for no binning.
    """
    used = 0
    for j in range(block.shape[0]):
        values, keys, codes, k = block[j], all_keys[j], all_codes[j], n_distinct[j]
        first = all_first[j][: k + 1]
        if n_bins > 0:
            cases_below = first
            if len(counts) > 0:
                cases_below, total = below[: k + 1], 0
                for r in range(k):
                    cases_below[r] = total
                    for i in range(first[r], first[r + 1]):
                        total += int(counts[keys[i] & row_mask])
                cases_below[k] = total
            k = merge_into_bins(first, cases_below, n_bins, spss)

        low, high = lowest[used : used + k + 1], highest[used : used + k + 1]
        low[0] = high[0] = np.nan
        # Unsigned positions spare each look-up Numba's test for a negative index.
        if k == first[k]:  # one row for each code
            for i in range(k):
                row = np.uint64(keys[i] & row_mask)
                codes[row] = i + 1
                low[i + 1] = high[i + 1] = values[row] + 0.0  # -0.0 becomes 0.0
        else:
            for r in range(k):
                low[r + 1] = values[keys[first[r]] & row_mask] + 0.0
                high[r + 1] = values[keys[first[r + 1] - 1] & row_mask] + 0.0
                for key in keys[first[r] : first[r + 1]]:
                    codes[np.uint64(key & row_mask)] = r + 1
        for key in keys[first[k] :]:
            codes[key & row_mask] = 0
        sizes[j] = k + 1
        used += k + 1
    return used


@kernel
def _code_by_edges(
    block: np.ndarray,
    all_rising: np.ndarray,
    first: np.ndarray,
    n_bins: int,
    spss: bool,
    all_codes: np.ndarray,
    sizes: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
) -> int:
    """Like `_code_by_ranks`, from the sorted values of rows that are one case each."""
    used = 0
    for j in range(block.shape[0]):
        rising = all_rising[j]
        n_present = len(rising)
        while n_present > 0 and np.isnan(rising[n_present - 1]):
            n_present -= 1
        k, previous = 0, np.nan
        for i in range(n_present):
            first[np.uint64(k)] = i
            k += rising[i] != previous
            previous = rising[i]
        first[k] = n_present
        k = merge_into_bins(first[: k + 1], first[: k + 1], n_bins, spss)
        lowest[used] = highest[used] = np.nan
        for r in range(k):
            lowest[used + r + 1] = rising[first[r]] + 0.0
            highest[used + r + 1] = rising[first[r + 1] - 1] + 0.0

        # A value's code is the number of bins that start at or below it; NaN is in none.
        for start in range(0, len(rising), 1024):
            values, codes = block[j][start : start + 1024], all_codes[j][start : start + 1024]
            for i in range(len(values)):
                codes[i] = 0
            for r in range(k):
                edge = lowest[used + r + 1]
                for i in range(len(values)):
                    codes[i] += values[i] >= edge
        sizes[j] = k + 1
        used += k + 1
    return used
