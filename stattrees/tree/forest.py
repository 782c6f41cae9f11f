"""A fitted forest, and the averaging of its trees."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from stattrees.growth.bagging import Member
from stattrees.growth.sapling import LEAF
from stattrees.inputs.errors import DataWarning
from stattrees.inputs.schema import UNSEEN, Schema
from stattrees.tree.readings import Reading
from stattrees.tree.routing import block_size, descend, positions, unseen_levels

# Rows are predicted in chunks of at most this many output cells.
_CHUNK_CELLS = 2**22


def values_for_ensemble(
    schema: Schema,
    used: np.ndarray,
    X: Any,
    outcome: str = "At a split on such a predictor, they take the larger branch.",
) -> np.ndarray:
    """Some predictors in value space. Warns of unseen levels, and says what becomes of them."""
    values = schema.values(X, used.tolist())
    unseen = {
        j: rows
        for j, column in zip(used.tolist(), values, strict=True)
        if schema.predictors[j].levels and len(rows := np.flatnonzero(column == UNSEEN))
    }
    if unseen:
        levels = unseen_levels(schema, X, unseen)
        warnings.warn(f"Training did not see some levels ({levels}). {outcome}", DataWarning, 5)
    return values


@dataclass(frozen=True, eq=False)
class Forest:
    schema: Schema
    members: list[Member]
    seeds: np.ndarray  # from which each tree's cases can be drawn again

    @cached_property
    def predictors_used(self) -> np.ndarray:
        used = np.zeros(len(self.schema.predictors) + 1, bool)
        for member in self.members:
            used[member.nodes["predictor"]] = True
        return np.flatnonzero(used[:LEAF])

    @cached_property
    def position(self) -> np.ndarray:
        return positions(self.schema, self.predictors_used)

    def values(self, X: Any) -> np.ndarray:
        """The predictors that the forest uses, in value space. Warns of unseen levels."""
        return values_for_ensemble(self.schema, self.predictors_used, X)

    def leaves(self, member: Member, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The leaf of each of the given rows (uint32 positions in `values`)."""
        return descend(member, values, self.position, rows, to_a_leaf=True)

    def average(self, values: np.ndarray, reading: Reading, n_jobs: int | None) -> np.ndarray:
        """The mean over the trees of what is read from each row's leaf, rows by columns."""
        sums = np.zeros((values.shape[1], reading.width))

        def add_up(chunk: slice) -> None:
            rows = np.arange(chunk.start, chunk.stop, dtype=np.uint32)
            for member in self.members:
                reading.add(member, self.leaves(member, values, rows), sums[chunk])

        most = min(block_size(len(self.members[0].nodes)), _CHUNK_CELLS // max(reading.width, 1))
        in_threads(add_up, list(_chunks(len(sums), most, n_jobs)), n_jobs)
        sums /= len(self.members)
        return sums


def _chunks(n_rows: int, most: int, n_jobs: int | None) -> Iterator[slice]:
    share = max(-(-n_rows // effective_n_jobs(n_jobs or 1)), 1024)
    size = max(min(share, most), 1)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def in_threads(work: Callable[[Any], Any], tasks: list[Any], n_jobs: int | None) -> list[Any]:
    if len(tasks) < 2 or n_jobs in (None, 1):
        return [work(task) for task in tasks]
    return Parallel(n_jobs, require="sharedmem")(delayed(work)(task) for task in tasks)
