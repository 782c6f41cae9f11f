"""One order of the rows, whatever order they came in, so that random draws pick the same cases."""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import kernel
from stattrees.growth.chance import advance, scramble
from stattrees.inputs.codes import Codes
from stattrees.inputs.design import Design
from stattrees.inputs.targets import Classes, Numbers, Outcome, Survival


class DistinctRows(NamedTuple):
    """Rows that differ in their outcome or codes, sorted by outcome."""

    first: np.ndarray  # a row of the sample that stands for each
    counts: np.ndarray
    outcome_rank: np.ndarray
    of_row: np.ndarray  # for each row of the sample


def _outcome_ranks(outcome: Outcome) -> np.ndarray:
    """For survival: twice the rank of the time, plus 1 for an event."""
    if isinstance(outcome, Classes):
        return outcome.codes.astype(np.uint64)
    if isinstance(outcome, Numbers):
        return np.unique(outcome.values, return_inverse=True)[1].astype(np.uint64)
    is_later = np.diff(outcome.time, prepend=outcome.time[0]) > 0
    return (2 * is_later.cumsum() + outcome.event).astype(np.uint64)


@kernel
def _mix_in_order(keys: np.ndarray, matrix: np.ndarray, ordered: np.ndarray) -> None:
    for j in range(len(matrix)):
        if ordered[j]:
            for i in range(len(keys)):
                keys[i] = scramble(advance(keys[i]) + matrix[j, i])


def _level_keys(column: np.ndarray, n_codes: int, row_keys: np.ndarray) -> np.ndarray:
    """A key per level that depends on its rows and not on its name. Equal ones are told apart."""
    keys = np.zeros(n_codes, np.uint64)
    np.add.at(keys, column, row_keys)
    order = np.argsort(keys, kind="stable")
    keys[order] += np.arange(n_codes, dtype=np.uint64)
    return scramble(keys)


def relative_weights(weights: np.ndarray) -> np.ndarray:
    """Rounded to single precision, so that the weights' scale leaves no trace in the last bit."""
    return (weights / weights.max()).astype(np.float32).astype(float)


def distinct_rows(
    codes: Codes,
    outcome: Outcome,
    counts: np.ndarray,
    weights: np.ndarray | None = None,
    design: Design | None = None,
) -> DistinctRows:
    """Sort by outcome and a hash of the codes, and pool rows equal in those and in their design.

    Shuffled rows, other units, renamed levels and counts in place of repeats all give the same.
    """
    ranks = _outcome_ranks(outcome)
    keys = scramble(ranks + np.uint64(1))
    if isinstance(outcome, Survival) and outcome.competing is not None:
        keys = scramble(keys + outcome.competing)
    if isinstance(outcome, Survival) and outcome.entry is not None:
        keys = scramble(keys + np.unique(outcome.entry, return_inverse=True)[1].astype(np.uint64))
    _mix_in_order(keys, codes.matrix, codes.ordered)
    counted_keys = keys * counts.astype(np.uint64)
    for j in np.flatnonzero(~codes.ordered):
        n_codes = codes.starts[j + 1] - codes.starts[j]
        keys = scramble(keys + _level_keys(codes.matrix[j], n_codes, counted_keys)[codes.matrix[j]])
    if weights is not None:
        keys = scramble(keys + scramble(relative_weights(weights).view(np.uint64)))
    for unit in (design.stratum, design.unit) if design else ():
        counted_keys = keys * counts.astype(np.uint64)
        keys = scramble(keys + _level_keys(unit, int(unit.max()) + 1, counted_keys)[unit])
    n_bits = np.uint64(max(int(ranks.max()).bit_length(), 1))
    order = np.argsort((ranks << (np.uint64(64) - n_bits)) | (keys >> n_bits))
    keys = keys[order]
    is_new = np.append(True, keys[1:] != keys[:-1])
    of_row = np.empty(len(order), np.intp)
    of_row[order] = is_new.cumsum() - 1
    first = order[is_new]
    return DistinctRows(first, np.bincount(of_row, counts), ranks[first].astype(np.uint32), of_row)


def distinct_codes(codes: Codes, rows: DistinctRows) -> Codes:
    """The codes of the distinct rows, with nominal levels numbered as they first appear there.

    The names of levels then decide no tie, nor which branch is grown first. `highest` still
    gives each code's level.
    """
    matrix, levels = codes.matrix.take(rows.first, axis=1), codes.highest.copy()
    for j in np.flatnonzero(~codes.ordered):
        own = levels[codes.starts[j] : codes.starts[j + 1]]
        _number_by_appearance(matrix[j], own, np.zeros(len(own), np.int64))
    return codes._replace(matrix=matrix, highest=levels)


@kernel
def _number_by_appearance(column: np.ndarray, levels: np.ndarray, new_code: np.ndarray) -> None:
    n_seen = 0
    for i in range(len(column)):
        code = column[i]
        if code and not new_code[code]:
            n_seen += 1
            new_code[code], levels[n_seen] = n_seen, code - 1.0
        column[i] = new_code[code]


@kernel
def branches_by_level(
    nodes: np.ndarray, by_code: np.ndarray, starts: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """Put the `level_branch` of a tree grown on `distinct_codes` in the order of the levels."""
    for node in range(len(nodes)):
        at, j = nodes[node].levels_start, nodes[node].predictor
        if at >= 0:
            for k in range(starts[j + 1] - starts[j] - 1):
                out[at + int(levels[starts[j] + 1 + k])] = by_code[at + k]
