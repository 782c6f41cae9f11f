"""From a predictor's codes to its table in one node."""

from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import count_bits, inline, inner
from stattrees.stats.statistic import Table, tabulate


class Tally(NamedTuple):
    """Workspace for the table of any predictor in any node."""

    table: Table
    code: np.ndarray  # the code of each slot
    seen: np.ndarray  # one bit per code; all clear between uses
    seen_words: np.ndarray  # one bit per word of `seen`
    slots_before: np.ndarray  # per word of `seen`

    @classmethod
    def of(cls, n_rows: int, n_codes: int, max_groups: int, width: int) -> "Tally":
        table = Table(
            slots=np.empty(n_rows, np.uint32),
            cells=np.empty((n_codes, width)),
            present=np.empty(n_codes, np.uint32),
            group=np.empty(n_codes, np.uint32),
            grouped=np.empty((max_groups, width)),
            score=np.empty(n_codes),
        )
        n_words = n_codes // 64 + 1
        bits = np.zeros(n_words, np.uint64), np.zeros(n_words // 64 + 1, np.uint64)
        return cls(table, np.empty(n_codes, np.uint32), *bits, np.empty(n_words, np.uint32))


@inline
def _bit(position: Any) -> np.uint64:
    return np.uint64(1) << np.uint64(position & 63)


@inline
def _lowest_bit(word: np.uint64) -> int:
    return count_bits(~word & (word - np.uint64(1)))


@inner
def _close_gaps(work: Tally, slots: np.ndarray, n_codes: int) -> int:
    """Renumber codes to run from 0 without gaps, keeping their order, and return how many.

    Marking them in a bitmap sorts them in time proportional to the node's rows.
    """
    seen, seen_words = work.seen, work.seen_words
    seen[0] = seen_words[0] = 1  # slot 0 is the missing one even if it stays empty
    for code in slots:
        seen[code >> 6] |= _bit(code)
        seen_words[code >> 12] |= _bit(code >> 6)
    n_slots = 0
    for block in range((n_codes >> 12) + 1):
        words = seen_words[block]
        while words:
            word = 64 * block + _lowest_bit(words)
            work.slots_before[word] = n_slots
            n_slots += count_bits(seen[word])
            words &= words - np.uint64(1)
        seen_words[block] = 0
    work.code[0] = seen_words[0] = 0
    for i in range(len(slots)):
        code = slots[i]
        below = count_bits(seen[code >> 6] & (_bit(code) - np.uint64(1)))
        slots[i] = work.slots_before[code >> 6] + below
        work.code[slots[i]] = code
    for code in work.code[:n_slots]:
        seen[code >> 6] = 0
    return n_slots


@inner
def tally(work: Tally, statistic: Any, column: np.ndarray, n_codes: int, rows: np.ndarray) -> Table:
    """The table of one column of codes over the rows that the statistic was prepared for."""
    full = work.table
    slots = full.slots[: len(rows)]
    for i in range(len(rows)):
        slots[i] = column[rows[i]]
    if n_codes > len(rows) + 128:
        n_slots = _close_gaps(work, slots, n_codes)
    else:
        n_slots = n_codes
        for slot in range(n_slots):
            work.code[slot] = slot

    cells = full.cells[:n_slots]
    flat = cells.reshape(cells.size)
    for k in range(len(flat)):
        flat[k] = 0.0
    tabulate(statistic, slots, cells)
    n_present = np.uint64(0)
    for slot in range(n_slots):
        full.present[n_present] = slot
        n_present += np.uint64(cells[slot, 0] > 0)
    return Table(slots, cells, full.present[:n_present], full.group, full.grouped, full.score)
