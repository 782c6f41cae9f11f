"""How often `interactions()` claims one in a clustered, weighted sample that has none.

python benchmarks/false_interactions_survey.py [RUNS]
"""

import sys

import numpy as np
import pandas as pd

import stattrees as st

DESIGN = {"survey_weight": "w", "strata": "stratum", "cluster": "psu"}


def survey(rng, n_clusters, interaction=0.0):
    """`a` and `c` belong to clusters. Each cluster has its own level and its own slope in `b`."""
    psu = np.repeat(np.arange(n_clusters), 30)
    a, c = (rng.permutation(n_clusters)[psu] % 2 for _ in range(2))
    b = rng.integers(0, 2, len(psu))
    level, slope = rng.normal(0, [[0.4], [0.8]], (2, n_clusters))[:, psu]
    mean = 1.5 * (a + b - 1) + 0.8 * (c - 0.5) + level + slope * (b - 0.5) + interaction * a * b
    # The main effects are additive in y. They would not be in its log odds.
    y = mean + rng.normal(size=len(psu))
    design = {"w": rng.lognormal(0, 0.6, len(psu)), "stratum": psu % 4, "psu": psu}
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": y} | design)


def claims(n_clusters, runs, design, interaction=0.0):
    """The share of the runs with a claim. The trees are forced to nest every pair."""
    rng, n_claims = np.random.default_rng(0), 0
    force = {(): "a", (...,): "c", (..., ...): "b"}
    for _ in range(runs):
        data = survey(rng, n_clusters, interaction)
        study = st.analyze(data, target="y", predictors=["a", "b", "c"], force=force, **design)
        n_claims += study.interactions().pairs["interaction"].any()
    return n_claims / runs


if __name__ == "__main__":
    from harness import print_table

    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    settings = [({}, 0), (DESIGN, 0), (DESIGN, 1.5)]
    print_table(
        ["clusters", "design ignored", "design used", "power"],
        ([n, *(f"{claims(n, runs, *own):.1%}" for own in settings)] for n in (20, 60)),
    )
