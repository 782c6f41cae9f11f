"""From a predictor's codes to its table in one node."""

from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import aligned, count_bits, inline, inner
from stattrees.stats.statistic import Table, tabulate


class Tally(NamedTuple):
    """Workspace for the table of any predictor in any node."""

    table: Table
    seen: np.ndarray  # one bit per code; all clear between uses
    seen_words: np.ndarray  # one bit per word of `seen`
    words: np.ndarray  # the words of `seen` that may be in use
    slots_before: np.ndarray  # per word of `seen`

    @classmethod
    def of(cls, n_rows: int, n_codes: int, max_groups: int, width: int) -> "Tally":
        table = Table(
            slots=np.empty(n_rows, np.uint32),
            cells=aligned(n_codes, width),
            present=np.empty(n_codes, np.uint32),
            group=np.empty(n_codes, np.uint32),
            grouped=np.empty((max_groups, width)),
            score=np.empty(n_codes),
        )
        n_words = n_codes // 64 + 1
        bits = np.zeros(n_words, np.uint64), np.zeros(n_words // 64 + 1, np.uint64)
        return cls(table, *bits, np.empty(n_words, np.uint32), np.empty(n_words, np.uint32))


@inline
def _word(position: Any) -> np.uint64:
    return np.uint64(position) >> np.uint64(6)


@inline
def _bit(position: Any) -> np.uint64:
    return np.uint64(1) << (np.uint64(position) & np.uint64(63))


@inline
def _lowest_bit(word: np.uint64) -> int:
    return count_bits(~word & (word - np.uint64(1)))


@inner
def _close_gaps(work: Tally, slots: np.ndarray, n_codes: int) -> int:
    """Renumber codes to run from 0 without gaps, keeping their order, and return how many.

    Marking them in a bitmap sorts them in time proportional to the node's rows.
    """
    seen, seen_words, n_words = work.seen, work.seen_words, (n_codes >> 6) + 1
    seen[0] = 1  # slot 0 is the missing one even if it stays empty
    for code in slots:
        seen[_word(code)] |= _bit(code)
    words = work.words[:n_words]
    if n_words <= 4 * len(slots):
        for word in range(n_words):
            words[word] = word
    else:
        seen_words[0], n_words = 1, 0
        for code in slots:
            seen_words[_word(_word(code))] |= _bit(_word(code))
        for block in range((n_codes >> 12) + 1):
            while seen_words[block]:
                words[n_words] = 64 * block + _lowest_bit(seen_words[block])
                seen_words[block] &= seen_words[block] - np.uint64(1)
                n_words += 1

    n_slots = 0
    for word in words[:n_words]:
        work.slots_before[word] = n_slots
        n_slots += count_bits(seen[word])
    for i in range(len(slots)):
        own, lower_bits = _word(slots[i]), _bit(slots[i]) - np.uint64(1)
        slots[i] = work.slots_before[own] + count_bits(seen[own] & lower_bits)
    for word in words[:n_words]:
        seen[word] = 0
    return n_slots


@inner
def code_of(slot: int, table: Table, column: np.ndarray, n_codes: int, rows: np.ndarray) -> int:
    """The code behind a slot that has cases."""
    if len(table.cells) == n_codes:
        return slot
    i = 0
    while table.slots[i] != slot:
        i += 1
    return column[rows[i]]


@inner
def tally(work: Tally, statistic: Any, column: np.ndarray, n_codes: int, rows: np.ndarray) -> Table:
    """The table of one column of codes over the rows that the statistic was prepared for."""
    full = work.table
    slots = full.slots[: len(rows)]
    for i in range(len(rows)):
        slots[i] = column[rows[i]]
    n_slots = _close_gaps(work, slots, n_codes) if n_codes > 1.5 * len(rows) + 40 else n_codes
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
