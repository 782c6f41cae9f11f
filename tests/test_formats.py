"""Workbooks, Parquet and the files of statistical packages."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from examples import ROOT
from shared_files import shared

from stattrees import InputError, read

WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "ods": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


def values(column):
    return [None if pd.isna(value) else value for value in column]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("name", ["lung", "gbsg2", "mgus2", "titanic", "nhanes"])
def test_resaved_examples_give_the_same_frame(name, suffix, tmp_path):
    original = pd.read_csv(ROOT / "data" / f"{name}.csv").head(120)
    original.columns = [f"V{j}" for j in range(original.shape[1])]  # names that every format takes
    original.to_csv(tmp_path / "t.csv", index=False)
    expected = read(tmp_path / "t.csv")
    WRITERS[suffix](original, tmp_path / f"t.{suffix}")
    pd.testing.assert_frame_equal(read(tmp_path / f"t.{suffix}"), expected, rtol=1e-12)


@pytest.mark.parametrize("suffix", WRITERS)
def test_columns_are_chosen_and_damage_is_named(suffix, tmp_path):
    path = tmp_path / f"t.{suffix}"
    WRITERS[suffix](pd.DataFrame({"AGE": np.arange(500.0), "DOSE": 1.5, "ARM": "a"}), path)
    assert list(read(path, use=["ARM", "AGE"])) == ["AGE", "ARM"]
    assert list(read(path, skip="DOSE")) == ["AGE", "ARM"]
    with pytest.raises(InputError, match="Did you mean 'DOSE'"):
        read(path, use="dos")
    whole = path.read_bytes()
    with pytest.raises(InputError, match="not text|but the header has"):
        read(path.rename(tmp_path / "t.csv"))
    for content in (whole[: len(whole) // 2 + 1], b"a,b\n1,2\n" * 100, b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cannot be read as"):
            read(path)


def test_a_sheet_is_tidied_as_text_is(tmp_path):
    rows = [[], ["Trial export"], [], ["age", "dose", "arm", "seen", "ok"]]
    day = datetime.date(2024, 2, 1)
    rows += [[50, 1.234, " None ", day, True], [], ["NA", "#DIV/0!", "b\nc", day, False]]
    rows += [[61, 2.345, 'say "b"', day, True], [], ["Source: registry"]]
    frame = read(workbook(tmp_path / "t.xlsx", data=[[None, *row] for row in rows]))
    assert values(frame["age"]) == [50, None, 61]
    assert values(frame["dose"]) == [1.234, None, 2.345]
    assert values(frame["arm"]) == ["None", "b c", 'say "b"']
    assert values(frame["seen"]) == [pd.Timestamp(day)] * 3
    assert values(frame["ok"]) == [True, False, True]
    notices = " ".join(frame.attrs["notices"])
    assert all(text in notices for text in ("line 4", "Trial export", "registry", "#DIV/0!"))


def test_stray_text_in_a_sheet_is_refused_by_its_row(tmp_path):
    rows = [[], ["crp", "arm"], *([k + 0.5, "a"] for k in range(30)), ["<5", "a"]]
    with pytest.raises(InputError, match="'crp' has '<5' on line 33"):
        read(workbook(tmp_path / "t.xlsx", data=rows))


def test_decimal_commas_in_text_cells_leave_numeric_cells_alone(tmp_path):
    frame = read(workbook(tmp_path / "t.xlsx", s=[["a", "b"], ["1,5", 1.234], ["2,5", 2.345]]))
    assert frame.to_dict("list") == {"a": [1.5, 2.5], "b": [1.234, 2.345]}


def test_sheets(tmp_path):
    path = workbook(tmp_path / "t.xlsx", blank=[], one=[["a"], [1]], two=[["b"], [2]])
    assert list(read(path)) == ["a"]
    assert "'two'" in read(path).attrs["notices"][0]
    assert list(read(path, sheet="two")) == list(read(path, sheet=2)) == ["b"]
    with pytest.raises(InputError, match="Its sheets are 'blank', 'one', 'two'"):
        read(path, sheet="three")
    with pytest.raises(InputError, match="is empty"):
        read(path, sheet="blank")
    with pytest.raises(InputError, match="not a workbook"):
        read(ROOT / "data/lung.csv", sheet="one")


def test_a_cover_sheet_is_passed_over(tmp_path):
    path = workbook(tmp_path / "t.xlsx", cover=[["Read me"], ["Export"]], data=[["a", "b"], [1, 2]])
    assert list(read(path)) == ["a", "b"]


def test_parquet_keeps_types_and_a_named_index(tmp_path):
    stage = pd.Categorical(["low", "high"], ["low", "high"], ordered=True)
    saved = pd.DataFrame({"id": [7, 9], "stage": stage, "zip": ["007", "NA"]})
    saved.set_index("id").to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(read(tmp_path / "t.parquet"), saved.astype({"zip": "category"}))


def test_spss_durations_pass_a_day_and_dates_have_missing_codes(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"stay": [30 * 3600.0, 60], "born": [86400.0, 9]}),
        tmp_path / "t.sav",
        variable_format={"stay": "TIME8", "born": "DATE11"},
        missing_ranges={"born": [9]},
    )
    frame = read(tmp_path / "t.sav")
    assert values(frame["stay"]) == [pd.Timedelta(hours=30), pd.Timedelta(minutes=1)]
    assert values(frame["born"]) == [pd.Timestamp("1582-10-15"), None]


def test_sample_missing():
    frame = read(shared("files/sample_missing.sav"))
    assert values(frame["mychar"]) == [*"abcdeZ", None]
    assert values(frame["mynum"]) == [1.1, 1.2, -1000.3, -1.4, 1000.3, None, None]
    assert values(frame["mylabl"]) == ["Male", "Female"] * 2 + ["Male", "undetermined", None]
    assert values(frame["myord"]) == ["low", "medium", "high", "low", "low", "missing", None]
    assert frame["myord"].cat.ordered
    levels = [(level.code, level.missing) for level in frame["myord"].cat.categories]
    assert levels == [(-1, True), (1, False), (2, False), (3, False)]
    assert frame["mydate"][3] == pd.Timestamp("1583-01-01")
    assert frame["mytime"][1] == pd.Timedelta("23:10:10")


def test_simple_alltypes():
    frame = read(shared("files/simple_alltypes.sav"))
    assert values(frame["x"]) == ["red", "green", "blue", "4", None, "9"]
    assert values(frame["z"]) == [None, None, 1.234, None, 3.14159, None]
    assert values(frame["str"])[3:] == ["NA", None, "MORE JUNK"]
    assert values(frame["bool1"]) == [1, 1, 0, 0, None, 1]
    assert values(frame["ca_subvar_3"]) == list("bcdbdd")
    assert frame["quarter"][0] == pd.Timestamp("2014-10-01")
    assert frame.attrs["variables"]["bool1"]["label"] == "Response #1"


def test_order_follows_the_codes():
    column = read(shared("files/ordered_category.sav"))["Col1"]
    assert column.cat.ordered and list(column.cat.categories) == ["high", "low", "medium"]
    assert values(column) == ["high", "low", "medium", "low"]


def test_a_missing_string():
    assert values(read(shared("files/missing_char.sav"))["mychar"]) == [None, "labeled"]


@pytest.mark.parametrize(("suffix", "tag"), [("dta", ".a"), ("sas7bdat", ".A")])
def test_tagged_missing_values(suffix, tag):
    frame = read(shared(f"files/missing_test.{suffix}"))
    assert values(frame.iloc[0]) == [None] * 8 + [1]
    assert frame.attrs["variables"]["var1"]["value_labels"] == [(tag, "missing")]


def test_a_hebrew_name():
    column = read(shared("files/hebrews.sav"))["ותק_ב"]
    assert values(column)[:3] == [33, 34, 15]
    assert column.cat.categories.is_monotonic_increasing and not column.cat.ordered


def test_sas_transport():
    frame = read(shared("files/sample.xpt"))
    assert values(frame["MYORD"]) == [1, 2, 3, 1, 1]
    assert "".join(dtype.kind for dtype in frame.dtypes) == "OfMMiim"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", [1, 150])
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".dta"])
def test_what_is_read_can_be_edited(suffix, width, tmp_path):
    saved = pd.DataFrame({f"x{j}": [0.5, 1.5] for j in range(width)} | {"n": [1, 2]})
    saved["arm"] = pd.Categorical(["a", "b"])
    path = tmp_path / f"table{suffix}"
    if suffix == ".dta":
        saved.to_stata(path, write_index=False)
    else:
        getattr(saved, f"to_{suffix[1:]}")(path, index=False)
    frame = read(path)
    frame["more"] = 1
    for name, value in (("x0", 2.5), ("n", 7), ("arm", "b")):
        frame.loc[0, name] = value
        assert frame.loc[0, name] == value
