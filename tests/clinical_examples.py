"""Two small cohorts with R's answers, which reference/clinical.R writes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

REFERENCE = json.loads((Path(__file__).parent / "reference" / "clinical.json").read_text())
TIMES = REFERENCE["times"]
CODES = {"event_value": 1, "censored": 0, "competing": 2}
# One leaf for each level of `group`.
BY_GROUP = {"force": "group", "alpha_merge": 1.0, "min_samples_leaf": 1, "max_depth": 1}


def cohort(name):
    return pd.DataFrame(REFERENCE[name]["data"]), REFERENCE[name]


def assert_as_in_r(found, expected):
    assert_allclose(np.asarray(found, float), np.array(expected, float), rtol=1e-6, atol=1e-12)


def leaves_by_group(tree, data, **options):
    nodes = pd.Series(tree.apply(data[["group"]])).groupby(data["group"]).first()
    assert nodes.is_unique
    return tree.leaves(**options).set_index("node").loc[nodes].set_index(nodes.index)
