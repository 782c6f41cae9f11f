"""Predictors as one matrix of small integers, which is all the splitter sees of them."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from stattrees.compiled import kernel
from stattrees.inputs.binning import Binning, merge_into_bins
from stattrees.inputs.predictors import Source
from stattrees.inputs.ranks import empty_ranks, rank

# Short columns are coded several at a time, in blocks that stay in the processor's cache.
_BLOCK_CELLS = 2**14


class Codes(NamedTuple):
    """Writable, C-contiguous arrays for compiled code.

    Predictor j has the codes 0 (missing) to k, where k + 1 = starts[j + 1] - starts[j].
    """

    matrix: np.ndarray  # (n_predictors, n_rows), of the narrowest unsigned type that serves
    starts: np.ndarray
    ordered: np.ndarray
    lowest: np.ndarray  # at starts[j] + code, the smallest training value with that code
    highest: np.ndarray  # and the largest; both are NaN at code 0


class _Block(NamedTuple):
    """The codes of neighbouring predictors, valid until the next block is made."""

    codes: np.ndarray
    sizes: np.ndarray  # k + 1 for each
    lowest: np.ndarray
    highest: np.ndarray


def encode(
    sources: Sequence[Source], counts: np.ndarray, order: np.ndarray | None, binning: Binning
) -> Codes:
    """Code every predictor. `counts` follows the sources' rows; `order` then rearranges them."""
    matrix = np.empty((len(sources), len(counts)), dtype=np.uint8)
    starts = np.zeros(len(sources) + 1, dtype=np.int64)
    # Room for the most codes there can be. Pages never written to take no memory.
    most = _most_codes(len(counts), binning)
    room = sum(most if _is_binned(s) else len(s.predictor.levels) + 1 for s in sources)
    lowest = np.empty(room)
    highest = np.empty(room) if binning.n_bins else lowest
    done = 0
    for block in _blocks(sources, counts, binning):
        matrix = _widened(matrix, done, np.min_scalar_type(block.sizes.max() - 1))
        stop = done + len(block.sizes)
        if order is None:
            matrix[done:stop] = block.codes
        else:
            codes = block.codes.astype(matrix.dtype, copy=False)
            codes.take(order, axis=1, out=matrix[done:stop], mode="clip")
        starts[done + 1 : stop + 1] = starts[done] + block.sizes.cumsum()
        lowest[starts[done] : starts[stop]] = block.lowest
        if highest is not lowest:
            highest[starts[done] : starts[stop]] = block.highest
        done = stop
    for bounds in (lowest, highest):
        bounds.resize(starts[-1], refcheck=False)
    ordered = np.array([source.predictor.scale != "nominal" for source in sources])
    return Codes(matrix, starts, ordered, lowest, highest)


def _is_binned(source: Source) -> bool:
    return source.predictor.scale == "continuous" and not source.predictor.ignored


def _most_codes(n_rows: int, binning: Binning) -> int:
    return min(binning.n_bins or n_rows, n_rows) + 1


def _widened(matrix: np.ndarray, n_filled: int, dtype: np.dtype) -> np.ndarray:
    if dtype.itemsize <= matrix.itemsize:
        return matrix
    wider = np.empty(matrix.shape, dtype)
    wider[:n_filled] = matrix[:n_filled]
    return wider


def _blocks(sources: Sequence[Source], counts: np.ndarray, binning: Binning) -> Iterator[_Block]:
    width = min(max(_BLOCK_CELLS // len(counts), 1), sum(map(_is_binned, sources)))
    coder = None
    for binned, run in groupby(sources, _is_binned):
        if not binned:
            yield from (_level_block(source, len(counts)) for source in run)
            continue
        coder = coder or _Coder(width, counts, binning)
        neighbours = list(run)
        for start in range(0, len(neighbours), width):
            yield coder.code(neighbours[start : start + width])


def _level_block(source: Source, n_rows: int) -> _Block:
    ignored = source.predictor.ignored
    codes = np.zeros(n_rows, np.uint8) if ignored else source.level_codes()
    values = np.arange(-1.0, 0 if ignored else len(source.predictor.levels))
    values[0] = np.nan
    return _Block(codes[np.newaxis], np.array([len(values)]), values, values)


class _Coder:
    """Codes continuous columns, up to `width` at a time, in one workspace."""

    def __init__(self, width: int, counts: np.ndarray, binning: Binning) -> None:
        n_rows = len(counts)
        self.binning = binning
        self.counts = counts if binning.n_bins and counts.max() > 1 else np.empty(0)
        self.below = np.empty(len(self.counts) + 1, np.int64)
        self.values = np.empty((width, n_rows))
        self.ranks = empty_ranks(width, n_rows)
        lowest = np.empty(width * _most_codes(n_rows, binning))
        highest = np.empty_like(lowest) if binning.n_bins else lowest
        self.result = _Block(
            np.empty((width, n_rows), np.uint32), np.empty(width, np.int64), lowest, highest
        )

    def code(self, sources: list[Source]) -> _Block:
        values = self.values[: len(sources)]
        for row, source in zip(values, sources, strict=True):
            row[:] = source.values()
        if values.shape[1] >= _BLOCK_CELLS and _is_tallyable(values[0]):  # a block of one
            return self._by_tally(values[0])
        return self._by_sorting(values)

    def _by_sorting(self, values: np.ndarray) -> _Block:
        rank(values, self.ranks)
        rule = int(self.binning.n_bins or 0), bool(self.binning.spss)
        used = _write_codes(values, *self.ranks, self.counts, self.below, *rule, *self.result)
        codes, sizes, lowest, highest = self.result
        return _Block(codes[: len(values)], sizes[: len(values)], lowest[:used], highest[:used])

    def _by_tally(self, values: np.ndarray) -> _Block:
        """Code the frequency table of a column of whole numbers, then look each row up in it."""
        smallest = np.fmin.reduce(values)
        slots = self.ranks.keys[0]
        values -= smallest - 1
        slots[:] = np.fmax(values, 0, out=values)  # slot 0 is for missing values
        cases = np.bincount(slots, self.counts if len(self.counts) else None)
        filled = np.flatnonzero(cases[1:]) + 1
        table = _Coder(1, cases[filled].astype(float), self.binning)
        block = table._by_sorting((smallest - 1 + filled)[np.newaxis])
        lookup = np.zeros(len(cases), np.uint32)
        lookup[filled] = block.codes[0]
        lookup.take(slots, out=self.result.codes[0], mode="clip")
        return block._replace(codes=self.result.codes[:1])


def _is_tallyable(values: np.ndarray) -> bool:
    """Whether the values are whole numbers in a range much shorter than the column."""
    parts = (values[start : start + _BLOCK_CELLS] for start in range(0, len(values), _BLOCK_CELLS))
    if any((np.floor(part) < part).any() for part in parts):
        return False
    smallest, largest = np.fmin.reduce(values), np.fmax.reduce(values)
    return -(2**52) < smallest < 2**52 and largest < smallest + len(values) // 8


@kernel
def _write_codes(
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
    """Fill a `_Block` from `Ranks`, and return how much of `lowest` and `highest` is used.

    Empty `counts` stand for one case in each row, and zero `n_bins` for no binning.
    """
    used = 0
    for j in range(block.shape[0]):
        values, keys, codes, k = block[j], all_keys[j], all_codes[j], n_distinct[j]
        first = all_first[j][: k + 1]
        if n_bins > 0 and (k > n_bins or spss):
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
