"""Sort floats and find their ties, several times as fast as an argsort.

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


class Ranks(NamedTuple):
    """The order of a block of columns, each laid out as one row of these arrays."""

    keys: np.ndarray  # key & row_mask is a row; by rising value and then row, missing last
    row_mask: int
    first: np.ndarray  # where each distinct value starts in keys, and then the missing ones
    n_distinct: np.ndarray


def empty_ranks(n_columns: int, n_rows: int) -> Ranks:
    return Ranks(
        keys=np.empty((n_columns, n_rows), np.int64),
        row_mask=2 ** n_rows.bit_length() - 1,
        first=np.empty((n_columns, n_rows + 1), np.int64),
        n_distinct=np.empty(n_columns, np.int64),
    )


def rank(block: np.ndarray, ranks: Ranks) -> None:
    """Fill `ranks` for each row of a C-contiguous float64 block."""
    keys = ranks.keys[: len(block)]
    _pack(block.view(np.int64), ranks.row_mask, keys)
    keys.sort()
    _find_ties(block, *ranks)


def sort_order(values: np.ndarray) -> np.ndarray:
    """A stable argsort."""
    ranks = empty_ranks(1, len(values))
    rank(np.array(values, ndmin=2), ranks)
    return ranks.keys[0] & ranks.row_mask


@kernel
def _pack(bits: np.ndarray, row_mask: int, keys: np.ndarray) -> None:
    for j in range(bits.shape[0]):
        least, most = _INFINITY_BITS, -_INFINITY_BITS
        for row in range(bits.shape[1]):
            # A float is a sign and a magnitude; negating the magnitude also makes -0.0 zero.
            magnitude = bits[j, row] & _LARGEST
            key = -magnitude if bits[j, row] < 0 else magnitude
            missing = magnitude > _INFINITY_BITS
            least = least if missing or key > least else key
            most = most if missing or key < most else key
            keys[j, row] = _LARGEST if missing else key
        # Values far from zero, such as dates, share their leading bits: shift those out.
        middle, radius, shift = (least >> 1) + (most >> 1), (most >> 1) - (least >> 1) + 1, 0
        while 0 < radius << shift < 2**61:
            shift += 1
        for row in range(bits.shape[1]):
            key = keys[j, row]
            key = key if key == _LARGEST else (key - middle) << shift
            keys[j, row] = key & ~row_mask | row


@kernel
def _find_ties(
    block: np.ndarray,
    all_keys: np.ndarray,
    row_mask: int,
    first: np.ndarray,
    n_distinct: np.ndarray,
) -> None:
    for j in range(block.shape[0]):
        values, keys, starts = block[j], all_keys[j], first[j]
        n_present = len(keys)
        while n_present > 0 and keys[n_present - 1] | row_mask == _LARGEST:
            n_present -= 1
        found, leading, settled = 0, _LARGEST, 0
        # Unsigned positions spare each look-up Numba's test for a negative index.
        for i in range(np.uint64(n_present)):
            if keys[i] | row_mask != leading:
                leading = keys[i] | row_mask
                starts[np.uint64(found)] = i
                found += 1
            elif i >= settled:
                found, settled = _settle_run(values, keys, row_mask, starts, found)
        starts[found] = n_present
        n_distinct[j] = found


@inner
def _settle_run(
    values: np.ndarray, keys: np.ndarray, row_mask: int, starts: np.ndarray, found: int
) -> tuple[int, int]:
    """Order the run of equal leading bits found last, and record the further values in it.

    Returns the new number of distinct values, and where the run stops.
    """
    start = stop = starts[found - 1]
    leading, value, all_tied = keys[start] | row_mask, values[keys[start] & row_mask], True
    while stop < len(keys) and keys[stop] | row_mask == leading:
        all_tied &= values[keys[stop] & row_mask] == value
        stop += 1
    if all_tied:
        return found, stop
    gap = stop - start
    while gap > 1:  # Shell sort, by value and then row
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
    for i in range(start + 1, stop):
        if values[keys[i] & row_mask] != values[keys[i - 1] & row_mask]:
            starts[found] = i
            found += 1
    return found, stop
