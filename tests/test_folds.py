import numpy as np
import pandas as pd
import pytest

import stattrees as st
from stattrees.analysis.folds import Cases


def table(cases):
    rows = cases.one_per_row()
    return rows.X.assign(y=np.asarray(rows.y)).reset_index(drop=True)


def test_folds_are_the_same_for_counts_and_for_shuffled_repeats():
    cells = pd.DataFrame({"x": list("aabbcc"), "y": [0, 1] * 3, "w": [50, 20, 30, 40, 0, 60]})
    rows = cells.loc[cells.index.repeat(cells.w), ["x", "y"]].sample(frac=1, random_state=0)
    counted = Cases.of(st.analyze(cells, target="y", freq_weight="w"))
    repeated = Cases.of(st.analyze(rows, target="y"))
    tested = []
    for (train, test), (_, same) in zip(counted.folds(4), repeated.folds(4), strict=True):
        pd.testing.assert_frame_equal(table(test), table(same))
        assert (train.refit().nodes().n[0], test.n, table(test).y.sum()) == (150, 50, 30)
        tested.append(table(test))
    assert pd.concat(tested).value_counts().to_dict() == rows.value_counts().to_dict()
    assert len({part.x.eq("a").sum() for part in tested}) > 1


def test_rows_without_an_outcome_are_in_no_fold():
    data = pd.read_csv("data/gbsg2.csv")
    data.loc[:5, "time"] = np.nan
    cases = Cases.of(st.analyze(data, time="time", event="cens"))
    tested = np.concatenate([test.rows for _, test in cases.folds(5)])
    assert sorted(tested) == list(range(6, 686))
    half = cases.subsample(0.5)
    assert half.n == 340
    assert (half.y["time"] == data.time[half.rows]).all()
    with pytest.raises(st.InputError, match="681 folds"):
        next(cases.folds(681))
