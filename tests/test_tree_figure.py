"""The figure of a tree: nothing collides, and what is drawn is what the tables say."""

import itertools
import re
import sys
import warnings
from functools import cache
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from examples import DATA
from matplotlib.patches import FancyBboxPatch

import stattrees as st
from stattrees.output.figures.panels import thinned
from stattrees.output.figures.style import styled

HOSTILE = ["$5 to $10", "<script>", "O'Brien", "_x", r"\$ {a} 100% & ^"]
LEVELS = {
    "Highest qualification held by the head of the household": [
        "Left school without any formal qualification",
        "University degree, or an equivalent professional diploma",
    ],
    "self_reported_general_health_at_the_baseline_interview": [
        "Good or very good on most days",
        "Neither good nor bad, or varies",
        "WWWWWWWWWWWWWWWWWWWWWWWWWWWWWW",
    ],
    "$ spent, in $": HOSTILE,
}
BRANCHES = {1: (), 4: (2, 2), 12: (2, 3, 2), 30: (2, 3, 5)}
TIME = "Days from randomisation to recurrence or last contact"
KINDS = {
    "two classes": {"target": "Would recommend the service to a friend or relative"},
    "classes": {"target": "answer"},
    "numbers": {"target": "Gross annual income of the household before tax"},
    "survival": {"time": TIME, "event": "died"},
    "incidence": {"time": TIME, "event": "cause", "censored": 0, "event_value": 1, "competing": 2},
    "effects": {"time": TIME, "event": "died", "treatment": "arm"},
}


@cache
def people(n=3000):
    rng = np.random.default_rng(0)
    codes = [rng.integers(len(levels), size=n) for levels in LEVELS.values()]
    frame = pd.DataFrame({k: np.take(LEVELS[k], own) for k, own in zip(LEVELS, codes, strict=True)})
    effect, cause = sum(codes) / 4, rng.choice(3, n, p=[0.3, 0.5, 0.2])
    latent = effect + rng.normal(size=n)
    answers = ["Disagree, or disagree strongly", "Neither agree nor disagree", "_agree", "$1 or $2"]
    return frame.assign(
        **{
            KINDS["two classes"]["target"]: np.where(latent > 1, "Yes, without reservation", "No"),
            KINDS["numbers"]["target"]: 1e5 * np.exp(latent / 2),
            TIME: np.ceil(rng.exponential(4000 * np.exp(-effect))),
        },
        answer=np.take(answers, np.digitize(latent, [0, 1, 2])),
        cause=cause,
        died=cause > 0,
        arm=rng.choice(["placebo", "tamoxifen"], n),
    )


@cache
def study_of(kind, n_leaves):
    force, paths = {}, [()]
    for (name, levels), n in zip(LEVELS.items(), BRANCHES[n_leaves], strict=False):
        groups = [[level] for level in levels[: n - 1]] + [levels[n - 1 :]]
        force |= dict.fromkeys(paths, st.Split(name, groups=groups))
        paths = [(*path, group[0]) for path in paths for group in groups]
    settings = {"force": force, "max_depth": len(BRANCHES[n_leaves])}
    study = st.analyze(people(), predictors=list(LEVELS), **KINDS[kind], **settings)
    assert study.model.tree_.is_leaf.sum() == n_leaves
    return study


def words(figure):
    return " ".join(text.get_text() for text in figure.texts).replace("\xa0", " ")


def panel(figure, node):
    return next(axes for axes in figure.axes if axes.get_label() == f"node {node}")


def collisions(figure):
    """Text that leaves the page, meets other text or a panel, or crosses a line or a border."""
    texts, renderer = list(figure.texts), figure.canvas.get_renderer()
    with styled():
        for axes in figure.axes:
            texts += axes.get_xticklabels() + axes.get_yticklabels()
        extents = [
            (text.get_text(), text.get_window_extent(renderer).padded(-0.3)) for text in texts
        ]
    panels = [("a panel", axes.bbox) for axes in figure.axes]
    boxes = [("a box", a.get_window_extent()) for a in figure.artists if type(a) is FancyBboxPatch]
    lines = [
        ("a line", path.get_extents(artist.get_transform()))
        for artist in figure.artists
        if type(artist) is not FancyBboxPatch
        for path in artist.get_paths()
    ]

    def is_within(inner, outer):
        return all(outer.contains(*corner) for corner in inner.corners())

    def meeting(first, second):
        a, b = (np.reshape([box.extents for _, box in own], (-1, 4)) for own in (first, second))
        meet = (a[:, None, :2] < b[:, 2:]).all(axis=2) & (a[:, None, 2:] > b[:, :2]).all(axis=2)
        return [(first[i], second[j]) for i, j in np.argwhere(meet) if first[i] is not second[j]]

    found = meeting(extents, extents + panels + lines) + meeting(boxes + panels, boxes + panels)
    found += [
        (text, box) for text, box in meeting(extents, boxes) if not is_within(text[1], box[1])
    ]
    clipped = [name for name, box in extents + panels + boxes if not is_within(box, figure.bbox)]
    return clipped + [(a[0], b[0]) for a, b in found]


@pytest.mark.parametrize(("kind", "n_leaves"), list(itertools.product(KINDS, BRANCHES)))
def test_nothing_overlaps_or_is_clipped(kind, n_leaves):
    figure = study_of(kind, n_leaves).plot(max_depth=3)
    assert len(figure.axes) == n_leaves
    assert collisions(figure) == []
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in figure.axes}) == 1
    assert figure.get_figwidth() < 10.5


@pytest.mark.parametrize("kind", ["numbers", "survival"])
@pytest.mark.parametrize(("n_leaves", "layout"), [(1, "right"), (4, "right"), (12, "down")])
def test_either_layout_can_be_asked_for(kind, n_leaves, layout):
    assert collisions(study_of(kind, n_leaves).model.plot(layout=layout)) == []


def test_the_check_sees_a_collision():
    figure = study_of("survival", 1).plot()
    figure.texts[0].set_position(figure.texts[-1].get_position())
    assert collisions(figure)


def test_curves_and_numbers_at_risk_match_lifelines():
    from lifelines import KaplanMeierFitter

    study = st.analyze(DATA / "gbsg2.csv", time="time", event="cens")
    figure, ends = (
        study.plot(times=[0, 1000, 2000]),
        study.model.apply(study.data[study.predictors]),
    )
    assert collisions(figure) == []
    for node, rows in study.data.groupby(ends):
        fit = KaplanMeierFitter().fit(rows["time"], rows["cens"])
        curve, marks = panel(figure, node).lines[:2]
        assert np.allclose(curve.get_ydata(), fit.predict(curve.get_xdata()))
        assert curve.get_xdata().max() == rows["time"].max()
        assert (
            panel(figure, node).collections[0].get_paths()[0].vertices.max() <= rows["time"].max()
        )
        assert set(marks.get_xdata()) <= set(rows["time"][rows["cens"] == 0])
        assert " ".join(str((rows["time"] >= t).sum()) for t in (0, 1000, 2000)) in words(figure)
        assert f"Node {node}, n = {len(rows)} {rows['cens'].sum()} events" in words(figure)


def test_bars_and_intervals_are_those_of_the_table():
    study = study_of("two classes", 4)
    figure = study.plot()
    for _, leaf in study.leaves().iterrows():
        axes, name = panel(figure, leaf["node"]), "share_Yes, without reservation"
        assert axes.patches[0].get_height() == leaf[name]
        assert list(axes.lines[0].get_ydata()) == [leaf[f"{name}_low"], leaf[f"{name}_high"]]


def test_boxes_count_a_weighted_row_as_so_many_rows():
    name, first = KINDS["numbers"]["target"], next(iter(LEVELS))
    data = people()[[*LEVELS, name]].assign(w=np.arange(3000) % 4)
    study = st.analyze(data, target=name, freq_weight="w", force={(): first}, max_depth=2)
    figure, repeated = study.plot(max_depth=1), data.loc[data.index.repeat(data["w"])]
    drawn = sorted(tuple(axes.lines[0].get_ydata()) for axes in figure.axes)
    expected = sorted(
        tuple(np.percentile(own, [5, 95], method="averaged_inverted_cdf"))
        for _, own in repeated.groupby(first)[name]
    )
    assert np.allclose(drawn, expected)


def test_survey_bands_are_design_based_and_counts_are_respondents():
    data = people().assign(w=1.0 + np.arange(3000) % 7, psu=np.arange(3000) % 40)
    design = {"survey_weight": "w", "cluster": "psu", "max_depth": 0}
    study = st.analyze(data, predictors=list(LEVELS), **KINDS["survival"], **design)
    figure, time = study.plot(), data[TIME].min()
    leaf = study.leaves(times=[time]).iloc[0]
    band = figure.axes[0].collections[0].get_paths()[0].vertices
    assert band[band[:, 0] == time, 1].min() == pytest.approx(leaf[f"survival_{time:g}_low"])
    assert f"n = 3,000 {data['died'].sum():,} events" in words(figure)
    assert "design-based" in words(figure) and collisions(figure) == []


def test_a_large_tree_is_cut_and_says_so_even_without_a_caption():
    figure = study_of("survival", 30).plot(caption=False)
    assert len(figure.axes) == 6
    assert "Cut at depth 2 of 3" in words(figure) and "30 leaves" in words(figure)
    assert "Kaplan" not in words(figure)


def test_thinning_keeps_the_ends_and_moves_no_step_far():
    times = np.sort(np.random.default_rng(0).exponential(size=1_000_000))
    kept = thinned(times, times[-1], 1000)
    assert len(kept) <= 1002 and (kept[0], kept[-1]) == (times[0], times[-1])
    assert (kept[np.searchsorted(kept, times)] - times).max() <= times[-1] / 1000


def test_text_stays_text_and_settings_are_left_alone(tmp_path):
    had_pyplot = "matplotlib.pyplot" in sys.modules
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        study_of("classes", 30).plot(tmp_path / "tree.svg")
        assert matplotlib.rcParams["font.size"] == 30
    text = " ".join(ElementTree.parse(tmp_path / "tree.svg").getroot().itertext())
    assert all(label in re.sub(r"\s+", " ", text) for label in [*HOSTILE, "_agree", "$1 or $2"])
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot


def test_files_and_notebooks(tmp_path):
    for name, start in [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")]:
        figure = study_of("effects", 1).plot(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert figure._repr_png_()[0].startswith(b"\x89PNG")


def test_characters_that_no_font_has_give_one_warning(tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = study_of("numbers", 1).plot(tmp_path / "a.png", outcome_label="Доход 収入 \u0378")
    assert len(caught) == 1 and ".svg" in str(caught[0].message)
    assert collisions(figure) == []


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("numbers", {"path": "tree.bmp"}, "ends in .png"),
        ("numbers", {"path": 2}, "ends in .png"),
        ("numbers", {"max_depth": -1}, "whole number"),
        ("numbers", {"layout": "up"}, "'down' or 'right'"),
        ("numbers", {"times": [1]}, "survival curves only"),
        ("survival", {"times": [1, 2, 5000]}, "too close"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with pytest.raises(st.InputError, match=message):
        study_of(kind, 1).plot(**options)
