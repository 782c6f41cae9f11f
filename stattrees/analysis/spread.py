"""The distribution of a numeric outcome within nodes, which needs a study's rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def percentiles(study: Any, nodes: np.ndarray, percents: Sequence[float]) -> np.ndarray:
    """Nodes by percents, weighted. One that falls between two values is their mean (R's type 2)."""
    sample, tree = study._sample, study.model.tree_
    ends = study.model.apply(study._X)[sample.source_rows]
    shares, rows = np.asarray(percents) / 100, []
    for node in nodes.tolist():
        own = np.isin(ends, list(tree.depth_first(node)))
        order = np.argsort(values := sample.numbers.values[own])
        cumulative = np.cumsum(sample.row_weights[own][order])
        # Sums of weights are not exact, so look just below and just above each share.
        places = np.searchsorted(cumulative / cumulative[-1], [shares - 1e-12, shares + 1e-12])
        rows.append(values[order][places].mean(axis=0))
    return np.array(rows)
