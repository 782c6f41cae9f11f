"""SPSS, Stata and SAS files, read by pyreadstat, with their labels and missing codes."""

import re
import sys
from datetime import date, time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stattrees.inputs.cells import tidy
from stattrees.inputs.columns import Level, plain
from stattrees.inputs.errors import listed, unreadable
from stattrees.inputs.frames import as_frame, chosen_columns, whole_as_integers
from stattrees.inputs.labels import (
    Variable,
    Variables,
    distinct_labels,
    in_ranges,
    is_non_answer,
    labels_of,
    non_answer_notice,
    with_labels,
    wording,
)

# SPSS's quarters, months and weeks are stored as its dates are.
_SPSS_DATES = {"extra_date_formats": ["QYR6", "QYR8", "MOYR6", "MOYR8", "WKYR8", "WKYR10"]}
# For each suffix: what the file is called, and pyreadstat's function with its options.
FORMATS: dict[str, tuple[str, str, dict[str, Any]]] = {
    ".sav": ("an SPSS", "read_sav", {"user_missing": True, **_SPSS_DATES}),
    ".zsav": ("an SPSS", "read_sav", {"user_missing": True, **_SPSS_DATES}),
    ".por": ("an SPSS portable", "read_por", _SPSS_DATES),
    ".dta": ("a Stata", "read_dta", {"user_missing": True}),
    ".sas7bdat": ("a SAS", "read_sas7bdat", {"user_missing": True}),
    ".xpt": ("a SAS transport", "read_xport", {}),
}
_XPT_RECORD = 80  # bytes
_GRADED = re.compile(
    r"^[<>≤≥$€£ ]*\d|\b((dis)?agree|(dis|un)?satisfied|(un)?likely|(un)?important|(un)?happy"
    r"|strongly|very|somewhat|fairly|quite|slightly|extremely|a little|a lot|not at all|neither"
    r"|neutral|never|rarely|seldom|sometimes|often|usually|always|daily|weekly|monthly|none|mild"
    r"|moderate(ly)?|severe|poor|fair|good|excellent|bad|better|worse|low|medium|middle|high"
    r"|less than|more than|under|over|(stage|grade) [\div]+)\b"
)


def read_package(file: Path, use: list[str] | None, skip: list[str]) -> pd.DataFrame:
    """Read a statistical package's file. See `files.read`."""
    notices: list[str] = []
    names = chosen_columns(_parse(file, metadataonly=True)[1].column_names, use, skip)
    raw, meta = _parse(file, usecols=names)
    labels = meta.variable_value_labels
    if file.suffix.lower() == ".sas7bdat":
        labels = _catalogue_labels(file, meta.variable_to_label, notices)
    # pyreadstat wraps durations at 24 hours, and turns a date's missing codes into dates.
    timed = [name for name in names if _holds_times(raw[name])]
    stored, stored_meta = (
        _parse(file, usecols=timed, disable_datetime_conversion=True) if timed else (raw, meta)
    )
    columns, variables, guessed = {}, Variables(), []
    for name in names:
        is_text = meta.readstat_variable_types[name] == "string"
        if name in timed:
            variable = _variable(name, stored_meta, {}, is_text)
            numbers, _ = _quantity(name, _codes(stored[name], name, stored_meta), variable)
            columns[name], variable = _times(raw[name], numbers), Variable(variable.label)
        else:
            values = _codes(raw[name], name, meta)
            variable = _variable(name, meta, labels.get(name, {}), is_text)
            measure = meta.variable_measure.get(name, "unknown")
            scale = _scale(values, variable, measure, is_text)
            if scale == "ordinal" != measure:
                guessed.append(name)
            if scale == "continuous":
                columns[name], variable = _quantity(name, values, variable)
            else:
                columns[name], variable = _levels(name, values, variable, scale == "ordinal")
        variables[name] = variable._asdict()
        notices += filter(None, [variable.notice])
    if guessed:
        notices.append(
            f"Read as ordinal, because the labels look graded and the file gives no measurement "
            f"level: {listed(guessed)}. To change that, use scales."
        )
    frame = as_frame(columns, len(raw))
    frame.attrs = {"notices": notices, "variables": variables}
    return frame


def _parse(file: Path, **options: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    kind, function, usual = FORMATS[file.suffix.lower()]
    if function == "read_xport" and file.stat().st_size % _XPT_RECORD:
        raise unreadable(file, kind, "it ends in the middle of a record")
    try:
        return getattr(pyreadstat, function)(file, **usual, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as e:
        raise unreadable(file, kind, e) from e


def _catalogue_labels(file: Path, formats: dict[str, str], notices: list[str]) -> dict[str, dict]:
    """Each column's value labels, from the catalogue in the file's folder."""
    import pyreadstat

    found = {p.stem.lower(): p for p in file.parent.iterdir() if p.suffix.lower() == ".sas7bcat"}
    only = next(iter(found.values())) if len(found) == 1 else None
    catalogue = found.get(file.stem.lower()) or found.get("formats") or only
    if catalogue is None:
        if found:
            notices.append(
                "No value labels were read, because the folder has several catalogues. Name the "
                f"right one '{file.stem}.sas7bcat'."
            )
        return {}
    try:
        label_sets = pyreadstat.read_sas7bcat(catalogue)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise unreadable(catalogue, "a SAS catalogue", error) from error

    def without_width(name: str) -> str:
        return name.rstrip("0123456789.").upper()

    by_format = {without_width(name): labels for name, labels in label_sets.items()}
    labels = {name: by_format.get(without_width(own), {}) for name, own in formats.items()}
    if any(labels.values()):
        notices.append(f"Value labels were read from '{catalogue.name}'.")
    return labels


def _code(value: Any, is_text: bool) -> Level:
    """A letter among numbers is a tagged missing value, which Stata and SAS write as .a or .A."""
    if isinstance(value, str):
        return value.strip() if is_text else f".{value}"
    return plain(value)


def _codes(column: pd.Series, name: str, meta: Any) -> pd.Series:
    stored_as = meta.readstat_variable_types[name]
    if stored_as == "string":
        return column.str.strip().mask(lambda text: text == "").astype(object)
    is_single = stored_as == "float"
    if not meta.missing_user_values.get(name):
        return column.astype("float32" if is_single else "float64")
    codes = {
        value: _code(np.float32(value) if is_single and isinstance(value, float) else value, False)
        for value in column.dropna().unique()
    }
    return column.map(codes).astype(object)


def _variable(name: str, meta: Any, labels: dict, is_text: bool) -> Variable:
    texts = {_code(c, is_text): tidy(text) for c, text in labels.items() if text and tidy(text)}
    texts = {code: text for code, text in texts.items() if code == code and code != ""}

    def bound(value: Any, open_end: float) -> Level:
        # LOWEST and HIGHEST come as infinity or NaN, which JSON cannot hold.
        return _code(value, is_text) if is_text or np.isfinite(value) else open_end

    declared, largest = meta.missing_ranges.get(name, []), sys.float_info.max
    ranges = [(bound(r["lo"], -largest), bound(r["hi"], largest)) for r in declared]
    if not is_text:
        tags = {_code(tag, False) for tag in meta.missing_user_values.get(name, [])}
        ranges += [(tag, tag) for tag in sorted(tags | {c for c in texts if isinstance(c, str)})]
    label = tidy(meta.column_names_to_labels.get(name) or "")
    return Variable(label if label not in ("", name) else None, list(texts.items()), ranges)


def _scale(values: pd.Series, variable: Variable, measure: str, is_text: bool) -> str:
    if measure in ("nominal", "ordinal"):
        return measure
    if is_text:
        return "nominal"
    if not variable.value_labels:
        return "continuous"
    labels = dict(variable.value_labels)
    answers = [
        labels.get(code)
        for code in values.dropna().unique().tolist()
        if not in_ranges(code, variable.missing_ranges)
        and not (code in labels and is_non_answer(labels[code]))
    ]
    texts = [text for text in answers if text]
    if measure == "scale":  # two values split alike on any scale, and read better as labels
        return (
            "nominal"
            if len(texts) == len(answers) == len(_answers(variable)) == 2
            else "continuous"
        )
    if 2 * len(texts) <= len(answers) or not texts:
        return "continuous"
    n_graded = sum(bool(_GRADED.search(wording(text))) for text in texts)
    return "ordinal" if len(answers) > 2 and n_graded >= 0.75 * len(texts) else "nominal"


def _answers(variable: Variable) -> list[Level]:
    return [
        code
        for code, text in variable.value_labels
        if not in_ranges(code, variable.missing_ranges) and not is_non_answer(text)
    ]


def _quantity(name: str, values: pd.Series, variable: Variable) -> tuple[pd.Series, Variable]:
    """Numbers, with NaN for every code that is not one."""
    labels, declared = distinct_labels(dict(variable.value_labels)), variable.missing_ranges
    undeclared = [c for c in labels if is_non_answer(labels[c]) and not in_ranges(c, declared)]
    ranges = [*declared, *((code, code) for code in undeclared)]
    found = _missing_codes(values, ranges)
    numbers = values.mask(values.isin(found))
    numbers = whole_as_integers(numbers.astype(float) if values.dtype == object else numbers)
    return numbers, Variable(
        variable.label,
        list(labels.items()),
        ranges,
        [text for code, text in labels.items() if code in found],
        non_answer_notice(name, [labels[code] for code in undeclared if code in found]),
        (float(numbers.min()), float(numbers.max())) if numbers.count() else (),
    )


def _missing_codes(values: pd.Series, ranges: Any) -> set[Level]:
    distinct = values.dropna().unique().tolist() if ranges else []
    return {code for code in distinct if in_ranges(code, ranges)}


def _levels(
    name: str, values: pd.Series, variable: Variable, ordered: bool
) -> tuple[pd.Series, Variable]:
    """Categories in the codes' order. Only missing codes with a label remain among them."""
    unlabelled = _missing_codes(values, variable.missing_ranges) - set(dict(variable.value_labels))
    values = values.mask(values.isin(unlabelled))
    if not variable.value_labels:
        levels = values.dropna().infer_objects()
        levels = pd.Index(whole_as_integers(levels).unique()).sort_values()
        return pd.Series(
            pd.Categorical.from_codes(levels.get_indexer(values), levels, ordered)
        ), variable
    column = with_labels(values.to_numpy(), variable, ordered)
    found = labels_of(column.remove_unused_categories()) if ordered else []
    return pd.Series(column), variable._replace(
        value_labels=[(label.code, str(plain(label))) for label in labels_of(column)],
        notice=non_answer_notice(name, [x for x in found if is_non_answer(x) and not x.missing]),
    )


def _holds_times(column: pd.Series) -> bool:
    if column.dtype != object:
        return column.dtype.kind == "M"
    return any(issubclass(kind, date | time) for kind in set(map(type, column)))


def _times(converted: pd.Series, stored: pd.Series) -> pd.Series:
    """Dates, or durations for times of day."""
    known = converted.where(stored.notna(), None)
    if any(isinstance(value, time) for value in known.dropna().iloc[:1]):
        return pd.to_timedelta(stored, unit="s").dt.as_unit("us")
    return known.astype("datetime64[us]")
