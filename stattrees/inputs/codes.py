"""Predictors as one matrix of small integers, which is all the splitter sees of them."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from stattrees.inputs.binning import Binning
from stattrees.inputs.continuous import BLOCK_CELLS, Block, Coder
from stattrees.inputs.predictors import Source


class Codes(NamedTuple):
    """Writable, C-contiguous arrays for compiled code.

    Predictor j has the codes 0 (missing) to k, where k + 1 = starts[j + 1] - starts[j].
    """

    matrix: np.ndarray  # (n_predictors, n_rows), unsigned; as narrow as the bins allow
    starts: np.ndarray
    ordered: np.ndarray
    lowest: np.ndarray  # at starts[j] + code, the smallest training value with that code
    highest: np.ndarray  # and the largest; both are NaN at code 0


def encode(
    sources: Sequence[Source], counts: np.ndarray, order: np.ndarray | None, binning: Binning
) -> Codes:
    """Code every predictor. `counts` follows the sources' rows; `order` then rearranges them."""
    # Ranks are wide whatever the data, so that one compiled splitter serves all two-way trees.
    matrix = np.empty((len(sources), len(counts)), np.uint8 if binning.n_bins else np.uint32)
    starts = np.zeros(len(sources) + 1, dtype=np.int64)
    # Room for the most codes there can be. Pages never written to take no memory.
    most = binning.most_codes(len(counts))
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


def _widened(matrix: np.ndarray, n_filled: int, dtype: np.dtype) -> np.ndarray:
    if dtype.itemsize <= matrix.itemsize:
        return matrix
    wider = np.empty(matrix.shape, dtype)
    wider[:n_filled] = matrix[:n_filled]
    return wider


def _blocks(sources: Sequence[Source], counts: np.ndarray, binning: Binning) -> Iterator[Block]:
    width = min(max(BLOCK_CELLS // len(counts), 1), sum(map(_is_binned, sources)))
    coder = None
    for binned, run in groupby(sources, _is_binned):
        if not binned:
            yield from (_level_block(source, len(counts)) for source in run)
            continue
        coder = coder or Coder(width, counts, binning)
        neighbours = list(run)
        for start in range(0, len(neighbours), width):
            yield coder.code(neighbours[start : start + width])


def _level_block(source: Source, n_rows: int) -> Block:
    ignored = source.predictor.ignored
    codes = np.zeros(n_rows, np.uint8) if ignored else source.level_codes()
    values = np.arange(-1.0, 0 if ignored else len(source.predictor.levels))
    values[0] = np.nan
    return Block(codes[np.newaxis], np.array([len(values)]), values, values)
