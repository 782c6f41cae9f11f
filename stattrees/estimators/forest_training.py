"""A sample as a forest sees it."""

import math
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from stattrees.growth.bagging import Bagging
from stattrees.growth.canonical import (
    DistinctRows,
    relative_weights,
)
from stattrees.growth.design_draw import DesignDraw
from stattrees.growth.leaf_summaries import (
    CLASSES,
    NUMBERS,
    SURVIVAL,
    Target,
)
from stattrees.inputs.sample import Sample
from stattrees.inputs.targets import Classes, Numbers


@dataclass(frozen=True)
class Training:
    rows: DistinctRows
    job: Bagging

    def checksum(self) -> int:
        """Tells other cases from these, without keeping any."""
        codes, target, checksum = self.job.codes, self.job.target, 0
        arrays = [codes.matrix, codes.highest, target.ranks, target.values, self.rows.counts]
        if isinstance(draw := self.job.draw, DesignDraw):
            arrays += [target.weights, draw.unit_of_piece, draw.starts]
        for array in arrays:
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        if life := self.job.life:
            checksum = zlib.crc32(life.outcomes.tobytes() + life.timeline.times.tobytes(), checksum)
        return checksum


def settings_used(job: Bagging, sample: Sample) -> dict[str, Any]:
    """The parameters as they worked out for these data."""
    design: dict[str, Any] = {}
    if sample.design:
        design = {"unit": "cluster" if sample.design.clustered else "case"}
    return design | {
        "n_cases": int(sample.counts.sum()),
        "n_predictors": len(job.usable),
        "max_samples": job.draw.size,
        "bootstrap": job.draw.replace,
        "max_features": job.n_tried,
        "min_samples_leaf": int(job.limits.min_leaf),
        "alpha_below": int(job.exempt_from) if job.exempt_from < math.inf else None,
        "cuts": "random" if job.random_cuts else "best",
        "alpha": float(f"{math.exp(job.log_alpha):.12g}") if job.log_alpha else None,
    }


def target_of(sample: Sample, rows: DistinctRows) -> Target:
    outcome, nothing = sample.outcome, np.empty(0)
    weights = nothing if sample.weights is None else relative_weights(sample.weights)[rows.first]
    if isinstance(outcome, Classes):
        return Target(CLASSES, rows.outcome_rank, nothing, nothing, weights)
    if isinstance(outcome, Numbers):
        return Target(NUMBERS, rows.outcome_rank, outcome.values[rows.first], nothing, weights)
    # Risk is the cumulative hazard summed over the distinct event times.
    has_event = np.bincount(rows.outcome_rank >> 1, rows.outcome_rank & 1) > 0
    later_event_times = np.cumsum(has_event[::-1], dtype=float)[::-1].copy()
    return Target(SURVIVAL, rows.outcome_rank, outcome.time[rows.first], later_event_times, weights)
