"""The `stattrees` command."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from examples import ROOT

import stattrees as st
from stattrees.cli import main
from stattrees.cli_options import parser

GBSG2 = "fit data/gbsg2.csv --time time --event cens"


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)

    def run(command, *more):
        try:
            status = main([*command.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_fit_prints_the_study(run):
    study = st.analyze("data/gbsg2.csv", time="time", event="cens")
    assert run(GBSG2) == (0, f"{study}\n", "")
    assert "split on pnodes" in str(study)


def test_options_reach_the_study(run):
    study = st.analyze(
        "data/lung.csv",
        time="time",
        event="status",
        event_value=2,
        exclude=["inst", "age"],
        scales={"sex": "nominal", "ph.ecog": "ordinal"},
        split="binary",
        adjust="kass",
        alpha=0.2,
        max_depth=2,
        min_samples_leaf=0.1,
        force="sex",
        symmetric=True,
    )
    assert run(
        "fit data/lung.csv --time time --event status --event-value 2 --exclude inst age "
        "--nominal sex --ordinal ph.ecog --split binary --adjust kass --alpha 0.2 --max-depth 2 "
        "--min-samples-leaf 0.1 --force sex --symmetric --times 180 365"
    ) == (0, f"{study.summary([180, 365])}\n", "")


@pytest.mark.parametrize(
    "command, message",
    [
        ("", "COMMAND"),
        ("grow", "fit"),
        ("fit", "FILE"),
        ("fit data/gbsg2.csv", "either --target"),
        ("fit data/absent.csv --target y", "absent.csv"),
        ("fit data --target y", "data"),
        ("fit data/gbsg2.csv --target Age", "Did you mean 'age'"),
        ("fit data/gbsg2.csv --target age --times 5", "survival"),
        ("fit data/gbsg2.csv --target tgrade --continuous tgrade", "tgrade"),
        ("fit data/lung.csv --time time --event status", "--event-value"),
        ("fit data/mgus2.csv --time time --event cause --event-value death", "--censored"),
        ("fit data/lung.csv --time status --event time", "swapped"),
        (f"{GBSG2} --predictors age,tsize", "without commas"),
        (f"{GBSG2} --predictors age time", "in --predictors and in --time"),
        (f"{GBSG2} --colour", "--colour"),
        (f"{GBSG2} --alpha 5", "--alpha is 5"),
        (f"{GBSG2} --max-depth deep", "--max-depth"),
        (f"{GBSG2} --max-depth -1", "--max-depth"),
        (f"{GBSG2} --min-samples-leaf few", "not a number"),
        (f"{GBSG2} --test pearson", "logrank"),
        (f"{GBSG2} --force size", "tsize"),
        (f"{GBSG2} --predictors size", "tsize"),
        (f"{GBSG2} --exclude size", "tsize"),
        (f"{GBSG2} --nominal age --ordinal age", "Choose one"),
        (f"{GBSG2} --freq-weight horTh", "horTh"),
        (f"{GBSG2} --times -1", "times"),
        (f"{GBSG2} --model spss", "survival"),
    ],
)
def test_a_usage_error_is_short(run, command, message):
    status, out, error = run(command)
    assert (status, out) == (2, "")
    assert message in error
    assert len(error.splitlines()) <= 2


@pytest.mark.parametrize("content", [b"", b"x,y\n", b"x,y\n1,\n2,\n", b"y\n1\n2\n", b"\0\1\2\xff"])
def test_a_file_with_nothing_to_fit(run, tmp_path, content):
    (tmp_path / "table.csv").write_bytes(content)
    status, out, error = run("fit --target y", tmp_path / "table.csv")
    assert (status, out) == (2, "")
    assert error.startswith("stattrees: ")


def test_the_users_names_are_not_rewritten_as_options(run):
    assert "'max_depth'" in run("fit data/gbsg2.csv --target max_depth")[2]


def test_a_scale_may_be_given_for_a_column_left_out(run):
    assert run(f"{GBSG2} --exclude age --ordinal age") == run(f"{GBSG2} --exclude age")


def test_text_is_given_an_order(run, tmp_path):
    rng = np.random.default_rng(0)
    pain, dose = ["none", "mild", "severe"], ["low", "medium", "high"]
    codes = rng.integers(0, 3, 300)
    noisy = np.where(rng.random(300) < 0.6, codes, rng.integers(0, 3, 300))
    data = pd.DataFrame(
        {
            "pain": pd.Categorical.from_codes(codes, pain, ordered=True),
            "dose": pd.Categorical.from_codes(noisy, dose, ordered=True),
        }
    )
    data.to_csv(tmp_path / "table.csv", index=False)
    command = f"--target pain --order pain {' '.join(pain)} --order dose".split()
    status, out, _ = run("fit", tmp_path / "table.csv", *command, *dose)
    assert status == 0 and "split on dose" in out and "ordered target" in out
    assert out.split("Notes")[0] == str(st.analyze(data, target="pain")).split("Notes")[0]
    assert "'high'" in run("fit", tmp_path / "table.csv", *command, "low", "medium")[2]


def test_help_and_version(run):
    assert run("--version") == (0, f"{st.__version__}\n", "")
    status, out, _ = run("fit --help")
    assert status == 0
    assert "--event-value" in out


def test_every_option_has_help():
    commands = parser()._actions[-1].choices.values()
    assert [option.dest for c in commands for option in c._actions if not option.help] == []


@pytest.fixture
def model(tmp_path):
    """A tree that tells the three levels of 'stage' apart."""
    X = pd.DataFrame({"stage": ["007", "Early", "3+"] * 40})
    st.CHAIDClassifier().fit(X, ["a", "b", "c"] * 40).save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("stages, classes", [(["007"], "a"), (["EARLY", " early", "3+"], "bbc")])
def test_score_reads_levels_as_the_model_has_them(run, model, tmp_path, stages, classes):
    (tmp_path / "new.csv").write_text("n,stage\n" + "".join(f"1,{stage}\n" for stage in stages))
    status, out, _ = run("score", model, tmp_path / "new.csv")
    assert (status, "".join(pd.read_csv(io.StringIO(out))["prediction"])) == (0, classes)


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_score_takes_names_in_another_letter_case(run, model, tmp_path, name):
    new = pd.DataFrame({"N": [1, 2], "STAGE": ["3+", "Early"]})
    (new.to_csv if name == "new.csv" else new.to_parquet)(tmp_path / name, index=False)
    found = pd.read_csv(io.StringIO(run("score", model, tmp_path / name)[1]))
    assert found[["STAGE", "prediction"]].values.tolist() == [["3+", "c"], ["Early", "b"]]


def test_score_with_a_tree_that_never_split(run, tmp_path):
    assert run(f"{GBSG2} --max-depth 0 --save", tmp_path / "model.json")[0] == 0
    out = run("score", tmp_path / "model.json", "data/lung.csv")[1]
    assert pd.read_csv(io.StringIO(out))["node"].tolist() == [0] * 228


def test_score_keeps_row_names(run, model, tmp_path):
    (tmp_path / "new.csv").write_text('"","stage"\n"Ann","Early"\n"Bob","3+"\n')
    _, out, error = run("score", model, tmp_path / "new.csv")
    assert pd.read_csv(io.StringIO(out), index_col=0).index.tolist() == ["Ann", "Bob"]
    assert error == ""


def test_score_names_the_column_that_the_model_needs(run, model, tmp_path):
    (tmp_path / "new.csv").write_text("n,stages\n1,Early\n")
    assert (
        "(named in the model). Did you mean 'stages'"
        in run("score", model, tmp_path / "new.csv")[2]
    )


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx"])
def test_score_writes_numbers_as_numbers_and_codes_as_text(run, model, tmp_path, name):
    new = pd.DataFrame(
        {
            "id": ["007", "008", "009"],
            "crp": [7.5, "<5", 9.5],
            "dose": [1.234, np.nan, 2],
            "share": ["5%", "6%", "7%"],
            "seen": pd.date_range("2024-01-01", periods=3),
            "stage": "Early",
        }
    )
    (new.to_csv if name == "new.csv" else new.to_excel)(tmp_path / name, index=False)
    assert run("score", model, tmp_path / name, "--output", tmp_path / "out.parquet")[0] == 0
    found = pd.read_parquet(tmp_path / "out.parquet")
    for column in ("id", "crp", "share"):
        assert found[column].tolist() == list(map(str, new[column]))
    np.testing.assert_array_equal(found["dose"], new["dose"])
    assert found["seen"].tolist() == new["seen"].tolist()


def test_a_real_process_on_a_console_without_unicode(tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n" + "Zürich,a\n東京,b\n" * 20, encoding="utf-8")
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "stattrees",
            "fit",
            tmp_path / "table.csv",
            "--target=y",
            "--predictors=x",
        ],
        cwd=ROOT,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert r"x = Z\xfcrich" in result.stdout
