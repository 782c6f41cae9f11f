"""Predictors as one matrix of small integers, which is all the splitter sees of them."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from stattrees.compiled import kernel
from stattrees.inputs.binning import Binning, assign_bins
from stattrees.inputs.predictors import Source
from stattrees.inputs.ranks import ROW_BITS, ROW_MASK, empty_ranks, rank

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
    sizes: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


def encode(
    sources: Sequence[Source], counts: np.ndarray, order: np.ndarray | None, binning: Binning
) -> Codes:
    """Code every predictor. `counts` follows the sources' rows; `order` then rearranges them."""
    matrix = np.empty((len(sources), len(counts)), dtype=np.uint8)
    starts = np.zeros(len(sources) + 1, dtype=np.int64)
    lowest, highest = [], []
    done = 0
    for block in _blocks(sources, counts, binning):
        needed = np.min_scalar_type(block.sizes.max() - 1)
        if needed.itemsize > matrix.itemsize:
            narrow, matrix = matrix, np.empty(matrix.shape, dtype=needed)
            matrix[:done] = narrow[:done]
            del narrow
        stop = done + len(block.sizes)
        if order is None:
            matrix[done:stop] = block.codes
        else:
            codes = block.codes.astype(matrix.dtype, copy=False)
            codes.take(order, axis=1, out=matrix[done:stop], mode="clip")
        starts[done + 1 : stop + 1] = block.sizes
        lowest.append(block.lowest.copy())
        if binning.n_bins is not None:
            highest.append(block.highest.copy())
        done = stop
    ordered = np.array([source.predictor.scale != "nominal" for source in sources])
    low = np.concatenate(lowest)
    return Codes(matrix, starts.cumsum(), ordered, low, np.concatenate(highest) if highest else low)


def _blocks(sources: Sequence[Source], counts: np.ndarray, binning: Binning) -> Iterator[_Block]:
    n_rows = len(counts)
    to_bin = [s.predictor.scale == "continuous" and not s.predictor.ignored for s in sources]
    width = min(max(_BLOCK_CELLS // n_rows, 1), sum(to_bin))
    values, ranks = np.empty((width, n_rows)), empty_ranks(width, n_rows)
    codes, sizes = np.empty((width, n_rows), np.uint32), np.empty(width, np.int64)
    n_bins = int(binning.n_bins or 0)
    lowest = np.empty(width * (min(n_bins or n_rows, n_rows) + 1))
    highest = np.empty_like(lowest) if n_bins else lowest
    if width and (counts == 1).all():
        counts = np.empty(0)

    for binned, run in groupby(range(len(sources)), to_bin.__getitem__):
        neighbours = [sources[j] for j in run]
        if not binned:
            yield from (_level_block(source, n_rows) for source in neighbours)
            continue
        for first in range(0, len(neighbours), width):
            batch = neighbours[first : first + width]
            for j, source in enumerate(batch):
                values[j] = source.values()
            block = values[: len(batch)]
            rank(block, counts, ranks)
            used = _code_ranks(
                block, *ranks, n_bins, bool(binning.spss), codes, sizes, lowest, highest
            )
            yield _Block(codes[: len(batch)], sizes[: len(batch)], lowest[:used], highest[:used])


def _level_block(source: Source, n_rows: int) -> _Block:
    ignored = source.predictor.ignored
    codes = np.zeros(n_rows, np.uint8) if ignored else source.level_codes()
    values = np.arange(-1.0, 0 if ignored else len(source.predictor.levels))
    values[0] = np.nan
    return _Block(codes[np.newaxis], np.array([len(values)]), values, values)


@kernel
def _code_ranks(
    values: np.ndarray,
    entries: np.ndarray,
    cases: np.ndarray,
    n_distinct: np.ndarray,
    n_bins: int,
    spss: bool,
    codes: np.ndarray,
    sizes: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
) -> int:
    """Fill the last four arrays, and return how much of the last two is used."""
    start = 0
    for j in range(values.shape[0]):
        keep_all = n_bins == 0 or (n_distinct[j] <= n_bins and not spss)
        bins = cases[j]  # each count is replaced by its bin
        if not keep_all:
            assign_bins(cases[j], n_distinct[j], n_bins, spss, bins)
        code, last_row = 0, 0
        lowest[start] = highest[start] = np.nan
        for i in range(values.shape[1]):
            r, row = entries[j, i] >> ROW_BITS, entries[j, i] & ROW_MASK
            if r == n_distinct[j]:
                codes[j, row] = 0
                continue
            if (r + 1 if keep_all else int(bins[r])) != code:
                if code > 0:
                    highest[start + code] = values[j, last_row] + 0.0
                code += 1
                lowest[start + code] = values[j, row] + 0.0
            codes[j, row] = code
            last_row = row
        if code > 0:
            highest[start + code] = values[j, last_row] + 0.0
        sizes[j] = code + 1
        start += code + 1
    return start
