"""Sharing the trees of a forest among workers."""

import math
import sys
from collections.abc import Iterable, Iterator

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from stattrees.growth.bagging import (
    Bagging,
    Draw,
    Member,
    grow_members,
)
from stattrees.growth.canonical import (
    branches_by_level,
)
from stattrees.inputs.codes import Codes
from stattrees.tree.routing import writable

# A task draws about this many cases in all, which takes a few tenths of a second. That is how
# long Ctrl-C and the progress bar may have to wait.
_CASES_PER_TASK = 10**6


def grow_all(job: Bagging, seeds: np.ndarray, n_jobs: int | None) -> list[Member]:
    n_workers = effective_n_jobs(n_jobs)
    size = job.draw.size if isinstance(job.draw, Draw) else len(job.draw.row_of_piece)
    per_task = max(_CASES_PER_TASK * 5 // (size * max(job.n_tried, 5)), 1)
    n_tasks = min(n_workers * math.ceil(len(seeds) / per_task / n_workers), len(seeds))
    tasks = (delayed(grow_members)(job, own.tolist()) for own in np.array_split(seeds, n_tasks))
    parallel = Parallel(n_jobs, prefer="threads", batch_size=1, return_as="generator")
    batches = _with_progress(parallel(tasks), len(seeds))
    return [_by_level(member, job.codes) for batch in batches for member in batch]


def _by_level(member: Member, codes: Codes) -> Member:
    if len(member.level_branch) == 0:
        return member
    nodes, by_code = writable(member.nodes), writable(member.level_branch)
    by_level = np.empty_like(by_code)
    branches_by_level(nodes, by_code, codes.starts, codes.highest, by_level)
    return member._replace(level_branch=by_level)


def _with_progress(batches: Iterable[list[Member]], n_trees: int) -> Iterator[list[Member]]:
    """Show a bar at a terminal or in a notebook, once the fit has taken two seconds."""
    if not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield from batches
        return
    from tqdm import tqdm

    with tqdm(total=n_trees, unit="tree", delay=2, leave=False) as bar:
        for batch in batches:
            bar.update(len(batch))
            yield batch
