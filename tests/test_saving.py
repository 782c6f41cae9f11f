import gzip
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_models import SAVED, answers, fitted_models, table
from sklearn.base import clone

import stattrees as st
from stattrees.cli import main
from stattrees.output import storage

IN_A_NEW_PROCESS = """
import pickle, sys
from pathlib import Path
import stattrees as st
from saved_models import answers
folder = Path(sys.argv[1])
models = {path.stem: st.load(path) for path in folder.glob("*.json")}
(folder / "answers").write_bytes(pickle.dumps({k: (answers(m), str(m)) for k, m in models.items()}))
"""


@pytest.fixture(scope="module")
def models():
    return fitted_models()


@pytest.fixture
def saved(models, tmp_path):
    models["chaid"].save(path := tmp_path / "model.json")
    return path


def test_a_loaded_model_gives_the_same_bits_in_a_new_process(models, tmp_path):
    for name, model in models.items():
        model.save(tmp_path / f"{name}.json")
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path]
    subprocess.run(command, check=True, cwd=Path(__file__).parent)
    found = pickle.loads((tmp_path / "answers").read_bytes())
    for name, model in models.items():
        assert found[name][1] == str(model)
        for key, expected in answers(model).items():
            pd.testing.assert_frame_equal(found[name][0][key], expected, check_exact=True)


def test_settings_survive_so_that_a_loaded_model_can_be_refitted(models, saved):
    loaded, (X, _, _) = st.load(saved), table()
    assert loaded.get_params() == models["chaid"].get_params()
    assert clone(loaded).fit(X, loaded.predict(X)).nodes().loc[0, "predictor"] == "seen"


def test_every_format_version_has_stored_files():
    names = {folder.name for folder in SAVED.iterdir()}
    assert names == {f"version-{k}" for k in range(1, storage.VERSION + 1)}


@pytest.mark.parametrize("stored", sorted(SAVED.glob("*/*.gz")), ids=lambda path: path.stem)
def test_files_of_every_version_open_whole(stored, tmp_path):
    content = json.loads(gzip.decompress(stored.read_bytes()))
    (path := tmp_path / "model.json").write_text(content["file"])
    model = st.load(path)
    assert type(model).__name__ in str(model)
    for key, frame in answers(model).items():
        found = json.loads(frame.to_json(double_precision=15))
        for column, expected in content["answers"][key].items():
            close = {
                row: pytest.approx(value, rel=1e-9) if isinstance(value, float) else value
                for row, value in expected.items()
            }
            assert found[column] == close, (key, column)


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    X, signal, _ = table(30_000)
    st.CHAIDRegressor(max_depth=1).fit(X, signal).save(path := tmp_path / "model.json")
    assert path.stat().st_size < 10_000


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: "[1, 2]",
        lambda text: text.replace('"base64": "A', '"base64": "B', 1),
        lambda text: text.replace("north", "North"),
    ],
)
def test_a_damaged_file_is_refused(saved, damage):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(st.InputError, match="damaged"):
        st.load(saved)


def test_a_newer_file_asks_for_an_upgrade(saved):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"version": storage.VERSION + 1}))
    with pytest.raises(st.InputError, match="Upgrade"):
        st.load(saved)


def test_an_older_file_goes_through_each_migration(saved, monkeypatch):
    renamed = lambda model: json.loads(json.dumps(model).replace("north", "up"))  # noqa: E731
    monkeypatch.setitem(storage.MIGRATIONS, storage.VERSION, renamed)
    monkeypatch.setattr(storage, "VERSION", storage.VERSION + 1)
    assert "up" in st.load(saved).schema_.predictors[1].levels


def test_a_failed_save_leaves_the_old_file(models, saved, monkeypatch):
    def half_written(path, text, encoding):
        path.write_bytes(text[:20].encode())
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "write_text", half_written)
    with pytest.raises(st.InputError, match="No space"):
        models["means"].save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_score_keeps_every_row_and_column_as_typed(tmp_path, capsys):
    model, new, scored = (str(tmp_path / name) for name in ("m.json", "new.csv", "out.csv"))
    assert main(["fit", "data/titanic.csv", "--target", "survived", "--save", model]) == 0
    Path(new).write_text(
        "id;lab;node;sex;age;passengerClass\n007;<5;a;male;4,5;1st\n008;7;b;female;;3rd\n"
        "009;8;=1+1;other;30;2nd\n"
    )
    assert main(["score", model, new, "--output", scored]) == 0
    assert "'other'" in capsys.readouterr().err
    found = pd.read_csv(scored, dtype=str)
    assert found["id"].tolist() == ["007", "008", "009"] and found["lab"][0] == "<5"
    X = pd.DataFrame(
        {"sex": ["male", "female"], "age": [4.5, np.nan], "passengerClass": ["1st", "3rd"]}
    )
    assert found["node_new"].astype(int).tolist() == [*st.load(model).apply(X), 0]
    expected = st.load(model).predict_proba(X)[:, 1]
    assert found["probability_yes"].map(float)[:2].tolist() == expected.tolist()

    assert main(["score", model, new, "--output", workbook := str(tmp_path / "out.xlsx")]) == 0
    assert pd.read_excel(workbook, engine="calamine")["node"][2] == "=1+1"
    assert main(["score", model, new, "--output", new]) == 2
    assert main(["export", model, "sqlite", "--table", "people"]) == 0
    assert 'FROM "people"' in capsys.readouterr().out
