"""Charts draw their tables' numbers, and their text is whole and apart."""

import io
from functools import cache
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from examples import DATA, patients
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.text import Text
from numpy.testing import assert_allclose

import stattrees as st
from stattrees.analysis.surface import surface
from stattrees.output.figures import charts
from stattrees.output.numbers import short_cuts

PRICES = ["$5 to $10", "<script>", "_O'Brien", "=1+1", r"$\frac$"]
LONG = "How strongly the respondent agreed with the statement about local services"


@cache
def awkward(estimator, forest=False):
    """A study with long and hostile labels, dates and missing values."""
    X, y = patients(estimator)
    X["site"] = X["site"].map(dict(zip("abcde", PRICES, strict=True)))
    X["stage"] = X["stage"].cat.rename_categories(lambda name: f"{name}, {LONG}")
    X["noise"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(200 * X["noise"], "D")
    X = X.rename(columns={"sex": LONG, "noise": "seen"})
    options = {"model": "forest", "n_estimators": 12} if forest else {}
    if estimator is st.SurvivalTree:
        event, time = y.dtype.names
        return st.analyze(X.assign(t=y[time], e=y[event]), time="t", event="e", **options)
    y = np.take(PRICES[:2], y) if estimator is st.CHAIDClassifier else y
    return st.analyze(X.assign(**{"$y$": y}), target="$y$", **options)


def classes():
    return awkward(st.CHAIDClassifier)


def numbers():
    return awkward(st.CHAIDRegressor)


def survival():
    return awkward(st.SurvivalTree)


def forest():
    return awkward(st.CHAIDClassifier, True)


def drawn(figure, name):
    return [line.get_xydata() for line in figure.findobj(lambda own: own.get_gid() == name)]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def assert_legible(figure):
    """No text that is drawn leaves the figure or touches another."""
    boxes, renderer = [], figure.canvas.get_renderer()

    def record(gc, x, y, s, prop, angle, ismath=False, mtext=None):
        assert not ismath

    def draw(text, renderer):
        if text.get_visible() and text.get_text().strip():
            original(text, renderer)
            boxes.append((text.get_text(), Text.get_window_extent(text, renderer)))

    original = Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", draw)
        patch.setattr(RendererAgg, "draw_text", staticmethod(record))
        figure.draw(renderer)
    assert len(boxes) > 4
    for text, box in boxes:
        assert all(figure.bbox.padded(0.5).contains(*corner) for corner in box.corners()), text
    for (one, first), (other, second) in combinations(boxes, 2):
        assert not first.padded(-0.3).overlaps(second.padded(-0.3)), (one, other)


def test_curves_and_numbers_at_risk_are_those_of_the_rows():
    study = survival()
    nodes = study.leaves()["node"].tolist()[:3]
    figure, ends = study.plot("curves", nodes=nodes), study.model.apply(study.data)
    for node, line in zip(nodes, drawn(figure, "curve"), strict=True):
        assert_allclose(line, [[0, 1], *study.model.curve(node)[["time", "survival"]].to_numpy()])
    for cell in figure.axes[1].texts:
        time, row = cell.get_position()
        assert int(cell.get_text()) == (study.data["t"][ends == nodes[row]] >= time).sum()
    assert len(figure.axes[1].texts) == 3 * len(figure.axes[0].get_xticks())
    assert_legible(study.plot("curves"))


def test_competing_risks_get_incidence_curves():
    codes = {"event_value": "progression", "competing": "death", "censored": "censored"}
    study = st.analyze(DATA / "mgus2.csv", time="time", event="cause", max_depth=0, **codes)
    figure = study.plot("curves")
    assert_allclose(drawn(figure, "curve")[0][:, 1], [0, *study.model.curve(0)["incidence"]])
    assert figure.axes[0].get_ylabel() == "Cumulative incidence"


@pytest.mark.parametrize(
    ("make", "column"), [(classes, "share_<script>"), (numbers, "mean"), (survival, "hazard_ratio")]
)
def test_effects_are_those_of_the_leaves(make, column):
    figure, table = make().plot("effects"), make().leaves().sort_values([column, "node"])
    assert_allclose(drawn(figure, "estimates")[0][:, 0], table[column])
    limits = [line[:, 0] for line in figure.axes[0].collections[0].get_segments()]
    assert_allclose(limits, table[[f"{column}_low", f"{column}_high"]].dropna())
    labels = [label.get_text().split(":")[0] for label in figure.axes[0].get_yticklabels()]
    assert labels == [f"Node {node}" for node in table["node"]]
    assert_legible(figure)


def test_a_treatment_tree_has_effects_but_no_boundary():
    study = st.analyze(DATA / "gbsg2.csv", time="time", event="cens", treatment="horTh")
    figure = study.plot("effects")
    assert_allclose(drawn(figure, "estimates")[0][:, 0], np.sort(study.leaves()["effect"]))
    assert figure.axes[0].get_xscale() == "log"
    assert_legible(figure)
    with pytest.raises(st.InputError, match="does not suit"):
        study.plot("boundary")


def test_gains_are_those_of_the_table():
    figure, table = classes().plot("gains", cls=PRICES[0]), classes().gains(PRICES[0])
    assert_allclose(drawn(figure, "gain")[0][1:], table[["cumulative_share", "cumulative_gain"]])
    assert_allclose(100 * drawn(figure, "cumulative")[0][:, 1], table["cumulative_index"])
    assert_legible(figure)


def test_a_target_that_can_be_negative_gets_means():
    figure = numbers().plot("gains")
    assert_allclose(drawn(figure, "cumulative")[0][:, 1], numbers().gains()["cumulative_mean"])
    assert not drawn(figure, "gain")


def test_a_forests_charts_are_those_of_its_tables():
    study = forest()
    figures = [study.plot(top=3), study.plot("error"), study.plot("interactions", max_cases=10)]
    assert_allclose(drawn(figures[0], "estimates")[0][:, 0], study.importance()["importance"][:3])
    assert "the 3 most important predictors, of 5" in words(figures[0])
    assert_allclose(drawn(figures[1], "error")[0], study.error_curve()[["n_trees", "error"]])
    widths = [bar.get_width() for bar in figures[2].axes[0].patches]
    assert_allclose(widths, study.interaction_strength(max_cases=10)["strength"])
    for figure in figures:
        assert_legible(figure)


def test_dependence_is_on_one_scale_with_missing_apart():
    study = classes()
    figure = study.plot("dependence", predictors=["age", "site", "stage", "seen", LONG])
    table = study.partial_dependence("age")
    assert_allclose(drawn(figure, "dependence")[0], table.dropna().iloc[:, [0, 2]])
    assert figure.axes[0].get_xticklabels()[-1].get_text() == "missing"
    assert figure.axes[0].lines[1].get_ydata().tolist() == [table.iloc[-1, 2]]
    assert len({axes.get_ylim() for axes in figure.axes}) == 1
    assert_legible(figure)


def test_a_trees_boundary_gives_every_row_its_prediction():
    data = numbers().data.dropna()
    study = st.analyze(data, target="$y$", predictors=["age", "site"], split="binary")
    found = surface(study, ["age", "site"], None)
    across = np.searchsorted(found.edges[0], data["age"]) - 1
    up = data["site"].map(found.predictors[1].value_of).astype(int)
    assert len(study.leaves()) > 2
    assert_allclose(found.predictions[across, up, 0], study.model.predict(data))
    figure = study.plot("boundary", predictors=["age", "site"])
    assert_allclose(figure.axes[0].collections[0].get_array(), found.predictions[:, :, 0].T)
    assert_allclose(np.sort(drawn(figure, "cases")[0][:, 0]), np.sort(data["age"]))
    assert not drawn(study.plot("boundary", cases=False), "cases")


@pytest.mark.parametrize(
    ("make", "predictors"), [(forest, ["seen", "stage"]), (survival, ["stage", LONG])]
)
def test_boundaries_with_long_labels_are_legible(make, predictors):
    assert_legible(make().plot("boundary", predictors=predictors))


def test_comparison_shows_differences_and_failures():
    table = classes().compare({LONG: st.CHAIDClassifier(max_depth=1), "b": st.CHAIDRegressor()})
    figure = charts.comparison(table)
    for points, name in zip(drawn(figure, "estimates"), ["accuracy", "brier"], strict=True):
        assert_allclose(points[:, 0], table[f"{name}_diff"])
    assert "b (failed)" in words(figure)
    assert_legible(figure)


@pytest.mark.parametrize("make", [classes, survival])
def test_calibration_is_that_of_the_validation(make):
    figure, table = make().plot("calibration", n_repeats=1), make().validate(1).calibration
    assert_allclose(drawn(figure, "groups")[0], table[["predicted", "observed"]])
    assert_legible(figure)


def test_stability_bars_are_the_shares():
    figure, result = classes().plot("stability", n_resamples=20, top=4), classes().stability(20)
    table = pd.concat([result.predictors[:4], result.cuts[:4]])
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert_allclose(widths, [*table["anywhere"], *table["at_root"]])
    assert_legible(figure)


def test_interactions_show_the_effects_of_each_pair():
    report = classes().interactions(max_pairs=2)
    figure, order = (
        charts.interactions(report),
        report.pairs["log_p_adjusted"].argsort(kind="stable"),
    )
    table = report.effects.set_index("pair").loc[order]
    for points, name in zip(drawn(figure, "estimates"), ["unadjusted", "adjusted"], strict=True):
        assert_allclose(points[:, 0], table[name])
    assert_legible(figure)


def test_users_text_stays_text_in_a_file():
    classes().plot("dependence", predictors="site").savefig(file := io.BytesIO(), format="svg")
    texts = ElementTree.fromstring(file.getvalue()).iter("{http://www.w3.org/2000/svg}text")
    assert set(PRICES) <= {text.text for text in texts}


def test_a_path_alone_gets_the_default_figure(tmp_path):
    assert words(forest().plot(str(tmp_path / "a.svg"))) == words(
        forest().plot("importance", tmp_path / "b.svg")
    )
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
    stump = classes().collapse(0)
    stump.plot(tmp_path / "c.svg")
    stump.plot("tree", path=tmp_path / "d.svg")
    assert (tmp_path / "c.svg").read_bytes() == (tmp_path / "d.svg").read_bytes()


@pytest.mark.parametrize(
    ("make", "kind", "options", "message"),
    [
        (classes, "curves", {}, "does not suit.*CHAIDClassifier.*'effects'"),
        (classes, "importance", {}, "does not suit"),
        (forest, "tree", {}, "does not suit.*'importance'"),
        (survival, "gains", {}, "does not suit"),
        (classes, "pie", {}, "no kind of plot"),
        (classes, "gains", {"colour": "red"}, "no option 'colour'.*'cls'"),
        (classes, "effects", {"cls": "maybe"}, "no class 'maybe'"),
        (numbers, "dependence", {"cls": 1}, "class outcome only"),
        (classes, "boundary", {"predictors": ["age"]}, "two predictors"),
        (survival, "curves", {"nodes": []}, "Name from 1 to 8"),
    ],
)
def test_unsuitable_requests_are_refused(make, kind, options, message):
    with pytest.raises(st.InputError, match=message):
        make().plot(kind, **options)


def test_long_cuts_are_rounded_but_stay_distinct():
    rules = ["1.87000000476837 < x <= 2.8199999332428 or missing", "(y > -0.123456789012: z)"]
    assert short_cuts(rules) == ["1.87 < x <= 2.82 or missing", "(y > -0.123457: z)"]
    close = ["x <= 1.00000011111111", "x <= 1.00000022222222"]
    assert short_cuts(close) == ["x <= 1.00000011", "x <= 1.00000022"]
    others = ["code = 1.23456789012", "day <= 2021-02-10 10:00:00.123456", "pay > 123456789012"]
    assert short_cuts(others) == others


@pytest.mark.parametrize("kind", ["tree", "effects"])
def test_figures_round_long_cuts(kind):
    data = pd.DataFrame({"x": [1 / 3, 2 / 3] * 40, "y": ["a", "b"] * 40})
    text = str(words(st.analyze(data, target="y", predictors="x").plot(kind)))
    assert "0.333333" in text and "0.3333333" not in text


def test_a_surveys_effects_say_that_they_are_weighted():
    design = {"survey_weight": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"}
    study = st.analyze(DATA / "nhanes.csv", target="HI_CHOL", **design)
    assert "weighted" in str(words(study.plot("effects")))
    assert "weighted" not in str(words(classes().plot("effects")))


def test_curves_with_delayed_entry_start_at_the_first_entry():
    data = pd.read_csv(DATA / "mgus2.csv").eval("exit = age + time / 12")
    data["died"] = data["cause"] == "death"
    study = st.analyze(data, time="exit", event="died", entry="age", predictors="sex")
    figure = study.plot("curves")
    assert min(curve[0, 0] for curve in drawn(figure, "curve")) == data["age"].min()
    assert_legible(figure)
