import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stattrees.inputs.errors import InputError
from stattrees.inputs.files import read

DATA = Path(__file__).parents[1] / "data"

CLEAN = """\
age,arm,income,town
61,None,12500.5,Zürich
47,Low dose,1300,Muñoz
55,None,,Zürich
70,Low dose,-2000.25,Zürich
"""
HEADER, *ROWS = CLEAN.splitlines()
EXPECTED = pd.DataFrame(
    {
        "age": [61, 47, 55, 70],
        "arm": pd.Categorical(["None", "Low dose", "None", "Low dose"]),
        "income": [12500.5, 1300, np.nan, -2000.25],
        "town": pd.Categorical(["Zürich", "Muñoz", "Zürich", "Zürich"]),
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def lines(*rows):
    return "\n".join(rows) + "\n"


@pytest.fixture
def load(tmp_path):
    def load(text, name="table.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read(tmp_path / name, **options)

    return load


@pytest.fixture
def load_column(load):
    def load_column(values, separator=","):
        rows = [f'{i}{separator}"{value}"' for i, value in enumerate(values)]
        return load(lines(f"n{separator}x", *rows))

    return load_column


def notices(frame):
    return " ".join(frame.attrs["notices"])


@pytest.mark.parametrize("name", ["gbsg2", "lung", "mgus2", "nhanes", "titanic"])
def test_example_tables_equal_pandas(name):
    frame = read(DATA / f"{name}.csv", skip=["name"] if name == "titanic" else None)
    expected = pd.read_csv(DATA / f"{name}.csv")[list(frame)]
    pd.testing.assert_frame_equal(frame.astype(object), expected.astype(object), rtol=1e-14)
    assert frame.attrs["notices"] == []


SAME_TABLE = {
    "clean": (CLEAN, ""),
    "tabs": (CLEAN.replace(",", "\t"), ""),
    "bars": (CLEAN.replace(",", "|"), ""),
    "semicolons": (CLEAN.replace(",", ";"), ""),
    "decimal commas": (SEMICOLONS, ""),
    "tabs and decimal commas": (SEMICOLONS.replace(";", "\t"), ""),
    "quoted decimal commas": (re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN), "decimal marks"),
    "thousands points": (SEMICOLONS.replace("12500", "12.500"), "thousands"),
    "thousands spaces": (SEMICOLONS.replace("12500", "12\u00a0500"), ""),
    "thousands commas": (CLEAN.replace("1300", '"1,300"'), "thousands"),
    "currency": (CLEAN.replace("1300", "$1300").replace("-2", "-$2"), "'$'"),
    "typographic minus": (CLEAN.replace("-", "−"), ""),
    "sep line": ("sep=:\n" + CLEAN.replace(",", ":"), ""),
    "Windows line ends": (CLEAN.replace("\n", "\r\n"), ""),
    "Mac line ends": (CLEAN.replace("\n", "\r"), ""),
    "no last line end": (CLEAN.rstrip(), ""),
    "padding": (CLEAN.replace(",", " , ").replace("\n", " \n"), ""),
    "title": ("Trial 7, final\n\n" + CLEAN, "Trial 7"),
    "padded title": ("Trial 7,,,\n,,,\n" + CLEAN, "line 3"),
    "export details": ("Site,North\nRows,4\n" + CLEAN, "Site North"),
    "group names": ("Patient,Trial,Home,\n" + CLEAN, "Patient"),
    "blank lines": (lines("", HEADER, "", ROWS[0], "  ", *ROWS[1:], ""), ""),
    "empty row": (lines(HEADER, ROWS[0], ",,,", *ROWS[1:], ",,,"), "no values"),
    "empty columns": (lines(*(f",{row},," for row in [HEADER, *ROWS])), ""),
    "separator after rows": (lines(HEADER, *(f"{row}," for row in ROWS)), ""),
    "total": (CLEAN + "Total,,11800.25,\n", "Total"),
    "footnotes": (CLEAN + "\nSource: registry, 2020\n* provisional,,,\n", "provisional"),
    "R's write.csv": (lines(f'"",{HEADER}', *(f'"{i}",{r}' for i, r in enumerate(ROWS))), "row"),
    "R's write.table": (lines(HEADER, *(f'"{i}",{r}' for i, r in enumerate(ROWS))), "row names"),
    "letter case": (CLEAN.replace("55,None,,Zürich", "55,None,,ZÜRICH"), "'ZÜRICH'"),
    "full stop": (CLEAN.replace("55,None,,Zürich", "55,None,,Zürich."), "'Zürich.'"),
    "padded level": (CLEAN.replace("55,None", "55,None "), "spacing"),
    "separate accent": (CLEAN.replace("ü", "u\u0308", 1), "accents"),
    "whole numbers with a point": (CLEAN.replace("61", "61.0"), ""),
    "spreadsheet error": (CLEAN.replace(",,", ",#DIV/0!,"), "#DIV/0!"),
    **{m: (CLEAN.replace(",,", f",{m},"), "") for m in ["NA", ".", "#N/A", " ", " NA ", "NULL"]},
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_resaved_forms_give_the_same_frame(load, form):
    text, notice = SAME_TABLE[form]
    frame = load(text)
    pd.testing.assert_frame_equal(frame, EXPECTED, check_exact=True)
    assert notice in notices(frame) if notice else not notices(frame)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(load, encoding):
    frame = load(CLEAN, name="TABLE.CSV", encoding=encoding)
    pd.testing.assert_frame_equal(frame, EXPECTED)
    assert ("Windows-1252" in notices(frame)) == (encoding == "cp1252")


@pytest.mark.parametrize(
    "level", ["Москва", "東京", "≥5 µg/m²", "✅", "§¶†‡", "<b>=1+1", "O'Brien"]
)
def test_text_stays_as_written(load_column, level):
    assert load_column([level, "other", level]).x.tolist() == [level, "other", level]


def test_other_code_pages_do_not_pass_silently(load):
    frame = load("город,возраст\nМосква,61\nКазань,47\n", encoding="cp1251")
    assert "CSV UTF-8" in notices(frame)
    with pytest.raises(InputError, match="CSV UTF-8"):
        load("都市、州,年齢\n東京,61\n", encoding="shift_jis")


def test_text_file_with_aligned_columns(load):
    frame = load('age  arm\n 61  "Low dose"\n  7  None\n', name="table.txt")
    assert frame.to_dict("list") == {"age": [61, 7], "arm": ["Low dose", "None"]}


def test_single_column(load):
    assert load("arm\nLow dose\nNone\nHigh\n").arm.tolist() == ["Low dose", "None", "High"]


@pytest.mark.parametrize("decimal, separator", [(".", ","), (",", ";"), (",", ",")])
def test_floats_survive_the_round_trip(load_column, decimal, separator):
    values = np.random.default_rng(0).lognormal(0, 8, 500).tolist()
    texts = [repr(value).replace(".", decimal) for value in values]
    assert load_column(texts, separator).x.tolist() == values


def test_numbers_that_a_parser_might_misread(load_column):
    assert load_column([2**53 + 1, 2**53 + 3]).x.tolist() == [2**53 + 1, 2**53 + 3]
    assert load_column(["+1.5", "1e3", "-.5", "2."]).x.tolist() == [1.5, 1000, -0.5, 2]
    for odd in ("0x1F", "NAN"):
        with pytest.raises(InputError, match=f"'{odd}' on line 52"):
            load_column([*range(50), odd])


@pytest.mark.parametrize("ending", ["", "\n", "\n62,None,1,Bern", "\n62,None,1,Bern\n"])
def test_a_quotation_mark_left_open_in_the_last_column(load, ending):
    text = lines(HEADER, *ROWS * 50) + '61,None,1,"Bern' + ending
    with pytest.raises(InputError, match="Line 202 has a quotation mark"):
        load(text)


def test_booleans(load_column):
    assert load_column(["TRUE", "false", "True"]).x.dtype == bool
    assert load_column(["TRUE", "", "FALSE"]).x.tolist() == [True, pd.NA, False]
    assert load_column([""] * 150 + ["TRUE", "FALSE"]).x.dtype == "boolean"


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d%b%Y"]
    + ["%d-%b-%y", "%m/%d/%y", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"],
)
def test_dates(load_column, pattern):
    dates = pd.to_datetime(["2024-01-02 15:30", "1965-03-25 00:05"])
    column = load_column([*dates.strftime(pattern), ""]).x
    assert column[:2].tolist() == list(dates if "%M" in pattern else dates.normalize())
    assert column.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    "values, separator, message",
    [
        (["03/03/2024", "01/02/2024"], ",", "'01/02/2024' on line 3.*year-month-day"),
        (["25/03/2024", "26/03/2024", "03/27/2024"], ",", "'03/27/2024' on line 4"),
        (["2024-01-02", "2024-02-30", "2024-01-03"], ",", "'2024-02-30' on line 3"),
        (["2024-01-02", "2024-01-03", "unknown"], ",", "'unknown' on line 4"),
        (["950", "1.234"], ";", "'1.234' on line 3.*decimals or thousands"),
        (["950", "1,234"], "\t", "'1,234' on line 3.*decimals or thousands"),
        (["950"] * 200 + ["1.234"], ";", "'1.234' on line 202"),
        (["1.5", "2.5", "3,5"], ",", "'3,5' on line 4"),
        (["7.5", "<5", "12"], ",", "Column 'x' has '<5' on line 3.*Replace"),
        ([*range(5, 300), "<5"], ",", "'<5' on line 297"),
        ([*range(5, 50)] + ["<5"] * 100, ",", "'<5' on line 47.*100 of 145"),
        ([0, 1] * 50 + ["o"], ",", "'o' on line 102"),
        (["mg/l", 7.5, 8.5], ",", "'mg/l' on line 2.*units"),
    ],
)
def test_doubtful_values_are_refused(load_column, values, separator, message):
    with pytest.raises(InputError, match=message):
        load_column(values, separator)


def test_line_numbers_count_every_line_of_the_file(load):
    text = 'Title\n\nnote,crp\n"two\nlines",7.5\n\n,\nb,8.5\nc,<5\nd,9.5\n'
    with pytest.raises(InputError, match="'<5' on line 9"):
        load(text)


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        ["1st", "2nd", "3rd"],
        ["AA", "Aa", "aa"],
        ["$5 to $10", "$10 to $20"],
        ["1-2", "3-5", "10-20"],
        ["1.1.1", "1.2.10"],
        ["Partial", "Total"],
    ],
)
def test_levels_that_resemble_something_else(load_column, levels):
    assert load_column(levels * 5).x.tolist() == levels * 5


def test_last_rows_that_are_data_are_kept(load):
    assert len(load("surgery,age\nTotal,50\nPartial,61\nTotal,70\n")) == 3
    assert len(load("name,age,sex\nAnn,50,f\nBob,61,m\nCy,,\n")) == 3
    assert load('age,note\n50,a\n61,"b\nc"\n').note.tolist() == ["a", "b c"]


def test_header_of_years(load):
    assert list(load("country,2019,2020\nPeru,5,3\nChad,4,6\n")) == ["country", "2019", "2020"]


def test_repeated_and_empty_names(load):
    frame = load("age,score,,score\n50,1,2,3\n61,4,5,6\n")
    assert frame.iloc[0].to_dict() == {"age": 50, "score": 1, "column 3": 2, "score (column 4)": 3}
    assert "'score (column 4)'" in notices(frame)


@pytest.mark.parametrize("n_before", [2, 300])
@pytest.mark.parametrize(
    "row, problem",
    [
        ("61,None,12500,5,Bern", "has 5 values.*quotation marks"),
        ("61,12500,Bern", "has 3 values.*empty cell"),
        ('61,"None,1,Bern', "has a quotation mark"),
        ('61,"None,1,Bern\n62,"None,1,Bern', "has a quotation mark"),
    ],
)
def test_ragged_rows_are_refused(load, n_before, row, problem):
    with pytest.raises(InputError, match=f"Line {n_before + 2} {problem}"):
        load(lines(HEADER, *[ROWS[0]] * n_before, row, *ROWS))


def test_spare_separators_far_down_are_harmless(load):
    assert load(lines(HEADER, *ROWS * 50, ROWS[0] + ",,", *ROWS)).shape == (205, 4)


def test_unquoted_decimal_commas_are_not_taken_for_row_names(load):
    with pytest.raises(InputError, match="Line 2 has 3 values"):
        load("id,hgb\n1,13,5\n2,12,1\n3,11,9\n")


def test_use_and_skip(load):
    text = CLEAN.replace("1300", "<5")
    assert list(load(text, use=["town", "age"])) == ["age", "town"]
    assert list(load(text, skip=["income"])) == ["age", "arm", "town"]
    for option in ("use", "skip"):
        with pytest.raises(InputError, match="Did you mean 'income'"):
            load(text, **{option: ["incme"]})


@pytest.mark.parametrize(
    "text, name, message",
    [
        ("", "a.csv", "is empty"),
        ("\n ,,\n", "a.csv", "is empty"),
        (HEADER, "a.csv", "no rows"),
        (lines(*ROWS), "a.csv", "Line 1 holds data"),
        (CLEAN, "a.docx", "Save the table as CSV"),
    ],
)
def test_unusable_files(load, text, name, message):
    with pytest.raises(InputError, match=message):
        load(text, name=name)


def test_paths_that_are_not_text_files(tmp_path):
    (tmp_path / "bytes.csv").write_bytes(np.random.default_rng(0).bytes(5000))
    for name, message in [("", "folder"), ("absent.csv", "no file"), ("bytes.csv", "not text")]:
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


def test_a_mistyped_file_name_gets_the_nearest():
    for name in ("Lung.csv", "titanic"):
        with pytest.raises(InputError, match=f"Did you mean '.*{name[:4].lower()}.*csv'"):
            read(DATA / name)


def test_a_table_is_not_a_path():
    with pytest.raises(InputError, match="path is a DataFrame"):
        read(EXPECTED)
