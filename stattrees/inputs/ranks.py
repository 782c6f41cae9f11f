"""Dense ranks of floats, several times as fast as an argsort.

NumPy sorts integers with vector instructions. So each value's leading bits and its row number
share one 64-bit key, the keys are sorted, and the few that agree in their leading bits are then
put right by looking at the values.
"""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import inner, kernel

# Keys are signed integers. Missing values get the largest leading bits, so they sort last.
_LARGEST = 2**63 - 1
_INFINITY_BITS = 0x7FF << 52
ROW_BITS = 32
ROW_MASK = 2**ROW_BITS - 1


class Ranks(NamedTuple):
    """Workspace and result for a block of columns, each laid out as one row of these arrays."""

    entries: np.ndarray  # rank << ROW_BITS | row, by rising value and then row; missing last
    cases: np.ndarray  # the number of cases with each rank, from rank 0
    n_distinct: np.ndarray  # missing values have this rank


def empty_ranks(n_columns: int, n_rows: int) -> Ranks:
    shape = (n_columns, n_rows)
    return Ranks(np.empty(shape, np.int64), np.empty(shape), np.empty(n_columns, np.int64))


def rank(values: np.ndarray, counts: np.ndarray, ranks: Ranks) -> None:
    """Rank each row of `values`. Empty `counts` stand for one case each."""
    row_mask = 2 ** values.shape[1].bit_length() - 1
    keys = ranks.entries[: len(values)]
    _pack(values.view(np.int64), row_mask, keys)
    keys.sort()
    _unpack(values, counts, row_mask, keys, ranks.cases, ranks.n_distinct)


def sort_order(values: np.ndarray) -> np.ndarray:
    """A stable argsort."""
    ranks = empty_ranks(1, len(values))
    rank(np.array(values, ndmin=2), np.empty(0), ranks)
    return ranks.entries[0] & ROW_MASK


@kernel
def _pack(bits: np.ndarray, row_mask: int, keys: np.ndarray) -> None:
    for j in range(bits.shape[0]):
        for row in range(bits.shape[1]):
            # A float is a sign and a magnitude; negating the magnitude also makes -0.0 zero.
            magnitude = bits[j, row] & _LARGEST
            key = -magnitude if bits[j, row] < 0 else magnitude
            key = _LARGEST if magnitude > _INFINITY_BITS else key
            keys[j, row] = key & ~row_mask | row


@kernel
def _unpack(
    block: np.ndarray,
    counts: np.ndarray,
    row_mask: int,
    all_keys: np.ndarray,
    all_cases: np.ndarray,
    n_distinct: np.ndarray,
) -> None:
    """Turn sorted keys into the entries of `Ranks`, in place."""
    n_rows, weighted = block.shape[1], len(counts) > 0
    for j in range(block.shape[0]):
        values, keys, cases = block[j], all_keys[j], all_cases[j]
        n_present = n_rows
        while n_present > 0 and keys[n_present - 1] | row_mask == _LARGEST:
            n_present -= 1
        rank, start = 0, 0
        while start < n_present:
            stop = start + 1
            while stop < n_present and keys[stop] | row_mask == keys[start] | row_mask:
                stop += 1
            if stop == start + 1:
                row = keys[start] & row_mask
                keys[start] = rank << ROW_BITS | row
                cases[rank] = counts[row] if weighted else 1.0
                rank += 1
            else:
                _sort_run(keys, start, stop, values, row_mask)
                previous = np.nan
                for i in range(start, stop):
                    row = keys[i] & row_mask
                    if values[row] != previous:
                        previous = values[row]
                        cases[rank] = 0.0
                        rank += 1
                    keys[i] = (rank - 1) << ROW_BITS | row
                    cases[rank - 1] += counts[row] if weighted else 1.0
            start = stop
        for i in range(n_present, n_rows):
            keys[i] = rank << ROW_BITS | keys[i] & row_mask
        n_distinct[j] = rank


@inner
def _sort_run(keys: np.ndarray, start: int, stop: int, values: np.ndarray, row_mask: int) -> None:
    """Shell sort by value and then row. A run of true ties is in order already."""
    i = start + 1
    while i < stop and values[keys[i - 1] & row_mask] <= values[keys[i] & row_mask]:
        i += 1
    gap = 1 if i == stop else stop - start
    while gap > 1:
        gap = gap * 4 // 9 | 1
        for i in range(start + gap, stop):
            key, value = keys[i], values[keys[i] & row_mask]
            while i - gap >= start:
                other = values[keys[i - gap] & row_mask]
                if other < value or (other == value and keys[i - gap] < key):
                    break
                keys[i] = keys[i - gap]
                i -= gap
            keys[i] = key
