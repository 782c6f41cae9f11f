import os
import re
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import stattrees as st
from stattrees import cli
from stattrees.inputs.errors import InputError
from stattrees.output.report import sections, workbook
from stattrees.output.report.blocks import Report, Section, Table, Text

DATA = Path(__file__).parents[1] / "data"
HOSTILE = ["<script>alert(1)</script>", "O'Brien", "=1+1", "$5 to $10", "{=2+2}", "<r>&</r>"]
HOSTILE_COLUMN = "<img src=x onerror=alert(1)>"
SURVIVAL = {"data": DATA / "gbsg2.csv", "time": "time", "event": "cens"}
TITANIC = {"data": DATA / "titanic.csv", "target": "survived"}
KINDS = {
    "survival": (SURVIVAL, ["log-rank", "Greenwood", "686 cases"], ["survey", "pruned"]),
    "classes": (TITANIC, ["Pearson chi-square", "Wilson", "exceeded 0.01"], ["Kaplan", "Cox"]),
    "numbers": (
        TITANIC | {"target": "age", "split": "binary", "max_depth": 2, "adjust": "none"},
        ["F tests", "left out 263 of 1,309 rows", "limited to 2", "not adjusted"],
        ["bins", "merged"],
    ),
    "impurity": (
        TITANIC | {"model": "cart", "ccp_alpha": 0.01},
        ["Gini index, without tests", "pruned at ccp_alpha = 0.01"],
        ["P-values", "merged", "bins"],
    ),
    "competing": (
        {"data": DATA / "mgus2.csv", "time": "time", "event": "cause", "event_value": "progression"}
        | {"competing": "death", "censored": "censored"},
        ["Gray's tests", "cause = death as a competing", "Aalen-Johansen"],
        ["Kaplan-Meier"],
    ),
    "treatment": (
        SURVIVAL | {"treatment": "horTh"},
        ["effect of horTh", "hazard ratio of yes against no"],
        ["Kaplan-Meier", "log-rank", "cross-validation"],  # it has no subgroups to validate
    ),
    "survey": (
        {"data": DATA / "nhanes.csv", "target": "HI_CHOL", "survey_weight": "WTMEC2YR"}
        | {"strata": "SDMVSTRA", "cluster": "SDMVPSU"},
        ["Rao-Scott", "weights (WTMEC2YR)", "15 strata, 31 clusters", "design-based intervals"],
        ["Wilson", "Pearson"],
    ),
    "complete": (
        TITANIC | {"model": "cart", "ccp_alpha": 0.01, "missing": "complete_cases"},
        ["1,046 cases", "left out 263", "every predictor known"],
        ["surrogate"],
    ),
    "boosted": (
        TITANIC | {"model": "boosted", "n_estimators": 5},
        ["5 rounds of gradient boosting", "n_estimators=5"],
        ["out of bag"],
    ),
    "rules": (TITANIC | {"model": "rules"}, ["first rule that applies"], ["out of bag", "Leaves"]),
    "forest": (
        SURVIVAL | {"model": "forest", "n_estimators": 20},
        ["20 trees", "out of bag"],
        ["cross-validation", "Leaves"],
    ),
}


@pytest.fixture(scope="module")
def gbsg2():
    return st.analyze(**SURVIVAL)


@pytest.fixture(scope="module")
def hostile():
    random = np.random.default_rng(0)
    level = np.arange(600) % len(HOSTILE)
    data = pd.DataFrame({HOSTILE_COLUMN: np.array(HOSTILE)[level], "W" * 80: random.random(600)})
    data["</title><b>"] = np.where(random.random(600) < 0.1 + 0.15 * level, "@b_c", "=A1")
    return st.analyze(data, target="</title><b>", predictors=list(data)[:2])


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (program := program or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, chromium_sandbox=not is_root)


def opened(browser, study, path):
    """The study's page at a phone's width, and whatever it logs, raises or asks for."""
    study.report(path)
    page, events = browser.new_page(viewport={"width": 375, "height": 700}, offline=True), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, events.append)
    page.on("request", lambda asked: asked.url == path.as_uri() or events.append(asked))
    page.goto(path.as_uri())
    return page, events


def overflow(page):
    page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
    return page.evaluate("document.documentElement.scrollWidth") - 375


def words(html, section):
    body = re.search(f'<section id="{section}">(.*?)</section>', html, re.S)[1]
    return " ".join(unescape(re.sub("<[^>]+>", " ", body)).split())


def page_of(study, folder, **options):
    study.report(folder / "report.html", **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_page_works_offline_on_a_phone(browser, gbsg2, tmp_path):
    page, events = opened(browser, gbsg2, tmp_path / "report.html")
    assert page.locator("h2").all_inner_texts()[:5] == [
        *("Findings", "Data", "Figure", "Tree", "Leaves")
    ]
    assert page.locator("#figure svg").is_visible() and page.locator("#curves svg").is_visible()
    assert page.locator("script").count() == 0
    root, child = (page.locator(f'[data-node="{node}"] > summary') for node in (0, 1))
    for is_visible in (False, True):
        root.click()
        assert child.is_visible() == is_visible
    leaf = gbsg2.nodes().dropna(subset="stop_reason").iloc[0]
    node = page.locator(f'[data-node="{leaf["node"]}"]')
    assert leaf["stop_reason"] in node.inner_text() and not node.locator("table").is_visible()
    node.locator("summary").click()
    tried = node.locator("td:first-child").all_inner_texts()
    assert tried == gbsg2.candidates(leaf["node"])["predictor"].tolist()
    assert overflow(page) == 0
    assert events == []


def test_hostile_text_stays_text_on_the_page(browser, hostile, tmp_path):
    page, events = opened(browser, hostile, tmp_path / "report.html")
    assert overflow(page) == 0
    assert page.locator("script, img, r, .failed").count() == 0
    assert page.title() == "Classification tree for </title><b>"
    shown = page.locator("#leaves").inner_text()
    assert all(text in shown for text in [*HOSTILE, HOSTILE_COLUMN])
    assert "predicted @b_c" in page.locator("#gains").inner_text()
    assert events == []


def test_hostile_text_stays_text_in_the_workbook(hostile, tmp_path):
    hostile.report(tmp_path / "report.xlsx")
    book = openpyxl.load_workbook(tmp_path / "report.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} <= {"s", "n", "b"}
    assert {"=A1", HOSTILE_COLUMN} <= {cell.value for cell in cells}
    tables = [Table(title, pd.DataFrame({"=x": HOSTILE})) for title in ("'a/b'", "A?B", "Report")]
    workbook.write_workbook(Report("=1", "", [Section("", tables)]), tmp_path / "own.xlsx")
    for sheet in openpyxl.load_workbook(tmp_path / "own.xlsx").worksheets[1:]:
        assert [(c.value, c.data_type) for c in sheet["A"][3:]] == [(t, "s") for t in HOSTILE]


def test_the_workbook_holds_the_studys_numbers(gbsg2, tmp_path):
    gbsg2.report(tmp_path / "REPORT.XLSX", times=[365])
    sheets = pd.read_excel(tmp_path / "REPORT.XLSX", None, header=2, engine="openpyxl")
    pd.testing.assert_frame_equal(
        sheets["Leaf estimates"], gbsg2.leaves(times=[365]), check_dtype=False
    )
    at_root = sheets["Candidates"].query("node == 0")
    np.testing.assert_allclose(at_root["p_adjusted"], gbsg2.candidates(0)["p_adjusted"])


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_model_has_a_whole_report_with_its_own_methods(kind, tmp_path):
    options, said, unsaid = KINDS[kind]
    html = page_of(st.analyze(**options), tmp_path)
    assert re.findall('class="failed">(.*)', html) == []
    paragraph = words(html, "methods").partition("Settings of")[0]
    assert [text for text in [*said, st.__version__] if text not in paragraph] == []
    assert [text for text in unsaid if text in paragraph] == []
    assert not re.search(r"\b(nan|None)\b", words(html, "findings"))


def test_the_findings_name_the_extreme_groups(tmp_path):
    study = st.analyze(**TITANIC, max_depth=1)
    found = words(page_of(study, tmp_path), "findings")
    shares = (study.data["survived"] == "yes").groupby(study.data["sex"], observed=True).mean()
    assert f"highest where sex = female (node 1, n = 466): {shares['female']:.1%}" in found
    assert f"lowest where sex = male (node 2, n = 843): {shares['male']:.1%}" in found
    assert "exploratory" in found


def test_a_stump_gives_its_reason(tmp_path):
    html = page_of(st.analyze(**TITANIC, min_samples_split=5000), tmp_path)
    assert "too few cases to split" in words(html, "findings")
    assert 'class="failed"' not in html


def test_a_part_that_fails_says_why_and_spares_the_rest(gbsg2, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise ArithmeticError("no <luck>")

    for method in ("validate", "plot"):
        monkeypatch.setattr(st.Analysis, method, fail)
    html = page_of(gbsg2, tmp_path)
    assert all("no <luck>" in words(html, section) for section in ("validation", "figure"))
    assert "cross-validation" not in words(html, "methods") + words(html, "findings")
    assert "pnodes" in words(html, "leaves")


def test_a_huge_tree_is_cut_and_says_so():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.random(1500), "y": random.choice(["a", "b"], 1500)})
    study = st.analyze(data, target="y", model="cart", ccp_alpha=0.0)
    html = study._repr_html_()
    assert f"of {len(study.nodes()):,} nodes" in html
    assert 0 < html.count("data-node") <= 60


def test_a_long_table_is_cut_and_says_so(tmp_path, monkeypatch):
    from stattrees.output.report.page import write_page

    monkeypatch.setattr(workbook, "MOST_ROWS", 120)
    report = Report(
        "", "", [Section("Long", [Text(""), Table("T", pd.DataFrame({"n": range(150)}))])]
    )
    write_page(report, tmp_path / "long.html")
    assert "99 This shows the first 100 of 150" in words(
        (tmp_path / "long.html").read_text(), "long"
    )
    workbook.write_workbook(report, tmp_path / "long.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "long.xlsx")["T"]
    assert (sheet.max_row, sheet["A2"].value) == (123, "This shows the first 120 of 150 rows.")


def test_a_bad_path_is_refused_before_any_work(gbsg2, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sections, "report_of", lambda *_: pytest.fail("work was done"))
    with pytest.raises(InputError, match=r"\.html or \.xlsx"):
        gbsg2.report(tmp_path / "report.pdf")
    with pytest.raises(InputError, match="cannot be written"):
        gbsg2.report(tmp_path / "absent" / "report.html")
    assert cli.main(["fit", "absent.csv", "--target", "y", "--report", "report.pdf"]) == 2
    assert ".html or .xlsx" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_report_leaves_the_old_one(gbsg2, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(st.Analysis, "leaves", interrupt)
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        gbsg2.report(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_command_passes_its_times_to_the_report(tmp_path):
    options = ["--time", "time", "--event", "cens", "--times", "365", "--report"]
    assert cli.main(["fit", str(DATA / "gbsg2.csv"), *options, str(tmp_path / "a.xlsx")]) == 0
    assert "survival_365" in pd.read_excel(tmp_path / "a.xlsx", "Leaf estimates", header=2)


def test_notebooks_show_fitted_models_as_escaped_html(hostile):
    for shown in (hostile, hostile.model):
        html = shown._repr_html_()
        assert html.count("data-node") == len(hostile.nodes())
        assert "<script" not in html and "<img" not in html and HOSTILE[0] in unescape(html)
    assert "text/html" not in hostile.model._repr_mimebundle_()
    assert "text/html" in st.CHAIDClassifier()._repr_mimebundle_()
    assert "20 trees" in st.analyze(**KINDS["forest"][0])._repr_html_()
