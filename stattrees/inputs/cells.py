"""From a column of typed text to numbers, booleans, dates or levels.

All work is done on a column's distinct spellings, never row by row.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd

from stattrees.inputs.errors import InputError, listed

MISSING = frozenset(
    ["", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "#NULL!"]
)
SPREADSHEET_ERRORS = frozenset(["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"])
MOST_CODES = 12  # more distinct numbers than this are a measurement, not a list of codes
PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
GENOTYPE = re.compile(r"([a-hj-z])\1", re.IGNORECASE)  # AA, Aa and aa differ; II and ii do not


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of two inside the number are India's: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+−]?(?:(?:{digits})(?:[eE][-+]?\d+)?|[Ii]nf(?:inity)?)")


NUMBER = {".": _number_pattern(".", ", '’"), ",": _number_pattern(",", ". '’")}
TO_PYTHON = {".": str.maketrans("−", "-", ", '’"), ",": str.maketrans("−,", "-.", ". '’")}
SYMBOL = re.compile(r" ?[$€£¥₹%] ?")

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]* ?(?:Z|[-+][\d:]+)?)?")
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"""(?: \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{4}}
           | \d\d?/\d\d?/\d\d | \d\d[-.]\d\d[-.]\d\d
           | \d\d?[-/ ]?{MONTH}[-/ ]?\d\d(?:\d\d)? | {MONTH}[ ]\d\d?,?[ ]\d{{4}} )
         (?: ,?[T ] (?P<clock> \d\d?:\d\d[\d:.]* (?:[ ]?[ap]m)? ) )?""",
    re.IGNORECASE | re.VERBOSE,
)
CLEAR_FORMATS = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %m %d"]


@dataclass
class Source:
    """What a column needs to know about the file it came from."""

    decimal: str  # the decimal mark that the file shows, or else the one its separator suggests
    decimal_is_known: bool
    line_of: Callable[[int], int]  # from a row's position to its line in the file
    notes: dict[str, list[str]] = field(default_factory=dict)

    def notices(self) -> list[str]:
        """One sentence for each thing done, however many columns it was done to."""
        return [
            f"In column{'s' * (len(names) > 1)} {listed(names)}, {note}."
            for note, names in self.notes.items()
        ]


@dataclass
class Spellings:
    """A column's distinct texts, and each row's position among them (-1 where missing)."""

    name: str
    texts: list[str]
    codes: np.ndarray
    source: Source

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def note(self, note: str) -> None:
        self.source.notes.setdefault(note, []).append(self.name)

    def refuse(self, flagged: np.ndarray, problem: str) -> InputError:
        """The error that points at the first row holding a flagged text."""
        row = int(np.append(flagged, False)[self.codes].argmax())
        value, line = self.texts[self.codes[row]], self.source.line_of(row)
        units = " If that line holds units or a second header, delete it." if row == 0 else ""
        return InputError(
            f"Column {self.name!r} has {value!r} on line {line}, {problem}, "
            f"or exclude the column.{units}"
        )


def tidy(text: str) -> str:
    """Remove differences that cannot be seen: padding, kinds of space, ways to store accents."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in NUMBER.values())


def decimal_marks(texts: Iterable[str]) -> list[str]:
    """The decimal marks under which every one of these texts is a number."""
    texts = list(texts)
    return [mark for mark, pattern in NUMBER.items() if all(map(pattern.fullmatch, texts))]


def convert(raw: Spellings, known_levels: Sequence[str] = ()) -> pd.Series:
    """Give a column of text the type that its values have, unless it is known to hold levels."""
    texts = [tidy(text) for text in raw.texts]
    if not SPREADSHEET_ERRORS.isdisjoint(texts):
        raw.note("spreadsheet errors such as #DIV/0! were read as missing")
    present = np.array([t not in MISSING and t not in SPREADSHEET_ERRORS for t in texts], bool)
    codes = np.append(np.where(present, present.cumsum() - 1, -1), -1)[raw.codes]
    column = replace(raw, texts=list(compress(texts, present)), codes=codes)
    if not column.texts:
        return pd.Series(np.full(len(codes), np.nan))
    if known_levels:
        return _as_known(column, known_levels)
    if all(text.lower() in ("true", "false") for text in column.texts):
        return _booleans(column)
    # A glance spares a million names or codes the search for numbers and dates.
    glance = column.texts[:: len(column.texts) // 1000 + 1]
    if not any(is_number(SYMBOL.sub("", t)) or ISO_DATE.match(t) or DATE.match(t) for t in glance):
        return _levels(column)
    for parse in (_dates, _numbers):
        values = parse(column)
        if values is not None:
            return pd.Series(values.array.take(codes, allow_fill=True))
    return _levels(column)


def _booleans(column: Spellings) -> pd.Series:
    values = np.array([text.lower() == "true" for text in column.texts])[column.codes]
    missing = column.codes < 0
    return pd.Series(pd.arrays.BooleanArray(values, missing) if missing.any() else values)


def _numbers(column: Spellings) -> pd.Series | None:
    texts, source = column.texts, column.source
    symbols = {symbol.strip() for symbol in SYMBOL.findall("\n".join(texts))}
    if len(symbols) == 1:
        texts = [SYMBOL.sub("", text, count=1) for text in texts]
    marks = decimal_marks(texts)
    if not marks:
        _refuse_stray_text(column, texts)
        return None
    mark = source.decimal if source.decimal in marks else marks[0]
    thousands = "," if mark == "." else "."
    grouped = np.array([thousands in text for text in texts])
    if grouped.any() and len(marks) == 2 and not source.decimal_is_known:
        raise column.refuse(
            grouped,
            f"where {thousands!r} could mark decimals or thousands. Save the numbers without "
            "thousands separators or, if these are decimals, with a fourth decimal place",
        )
    if grouped.any():
        column.note(f"{thousands!r} was read as a thousands separator")
    if mark != source.decimal:
        column.note(f"{mark!r} was read as the decimal mark")
    if symbols:
        column.note(f"the sign {symbols.pop()!r} was dropped from the numbers")
    return pd.Series([float(text.translate(TO_PYTHON[mark])) for text in texts])


def _refuse_stray_text(column: Spellings, texts: list[str]) -> None:
    """Stop at a measurement with some text in it. Let codes such as 0, 1, 2, 3+ through."""
    fits = {m: np.array([bool(p.fullmatch(t)) for t in texts]) for m, p in NUMBER.items()}
    numeric = max(fits[column.source.decimal], *fits.values(), key=np.sum)
    n_numbers, n_others = numeric.sum(), (~numeric).sum()
    if n_numbers < n_others and n_numbers <= MOST_CODES:
        return
    counts = column.counts()
    shapes = {re.sub(r"[\d.,]+", "0", text) for text in compress(texts, ~numeric)}
    varied_text = len(shapes) > MOST_CODES and counts[~numeric].sum() > 0.1 * counts.sum()
    few_codes = (
        n_numbers <= MOST_CODES
        and all(text.lstrip("-").isdigit() for text in compress(texts, numeric))
        and counts[numeric].sum() >= 2 * n_numbers
        and counts[~numeric].sum() > max(1, 0.01 * counts.sum())
    )
    if varied_text or few_codes or counts[numeric].sum() < 0.05 * counts.sum():
        column.note("numbers are mixed with text, so all values were read as categories")
        return
    raise column.refuse(
        ~numeric,
        f"but otherwise holds numbers ({counts[~numeric].sum():,} of {counts.sum():,} values "
        "differ). Replace each such value with a number or an empty cell",
    )


def _dates(column: Spellings) -> pd.Series | None:
    if all(map(ISO_DATE.fullmatch, column.texts)):
        moments = pd.to_datetime(column.texts, format="ISO8601", errors="coerce", utc=True)
        dates = pd.Series(moments.tz_localize(None))
    else:
        matches = [DATE.fullmatch(text) for text in column.texts]
        if 2 * sum(map(bool, matches)) <= len(matches):
            return None
        dates = _spelled_dates(column, matches)
    failed = dates.isna().to_numpy()
    if failed.mean() > 0.5:
        return None
    if failed.any():
        raise column.refuse(
            failed, "but otherwise holds dates. Write it like the others, empty the cell"
        )
    return dates.dt.as_unit("us")


def _spelled_dates(column: Spellings, matches: list[re.Match[str] | None]) -> pd.Series:
    """Dates in any spelling of DATE; NaT where there is none."""
    clocks = [(match and match["clock"]) or "" for match in matches]
    days = [m[0].removesuffix(c) if m else "" for m, c in zip(matches, clocks, strict=True)]
    parts = {day: re.findall(r"\d+|[A-Za-z]{3,}", day) for day in set(days)}
    short_years = [p for p in parts.values() if p and len(p[0]) < 4 and len(p[2]) == 2]
    latest = pd.Timestamp.now().year + 1
    for part in short_years:
        part[2] = str(latest - (latest - int(part[2])) % 100)
    spaced = pd.Series([" ".join(parts[day]) for day in days])

    def parse(pattern: str) -> pd.Series:
        return pd.to_datetime(spaced, format=pattern, errors="coerce").dt.as_unit("us")

    day_first, month_first = parse("%d %m %Y"), parse("%m %d %Y")
    dotted = not any("/" in day or "-" in day for day in parts)  # 01.02.2024 is always day first
    differ = (day_first.notna() & month_first.notna() & (day_first != month_first)).to_numpy()
    if day_first.count() == month_first.count() and differ.any() and not dotted:
        raise column.refuse(
            differ,
            "which could be day/month or month/day. Write the dates as year-month-day (2024-01-31)",
        )
    dates = max(day_first, month_first, key=pd.Series.count)
    for pattern in CLEAR_FORMATS:
        if dates.hasnans:
            dates = dates.fillna(parse(pattern))
    if short_years and dates.count():
        column.note(f"two-digit years were read as {latest - 99} to {latest}")
    midnight = "2000-01-01"
    times = pd.to_datetime([f"{midnight} {c}" for c in clocks], format="mixed", errors="coerce")
    return dates + (times - pd.Timestamp(midnight))


def _levels(column: Spellings) -> pd.Series:
    """Categories, in which the spellings of one level all become the commonest of them."""
    labels = texts = column.texts
    if len(set(map(_level_key, texts))) < len(texts):
        totals = pd.Series(column.counts()).groupby(texts).sum()
        commonest: dict[str, str] = {}
        label_of = {
            text: commonest.setdefault(_level_key(text), text)
            for text in totals.sort_values(ascending=False, kind="stable").index
        }
        labels = [label_of[text] for text in texts]
        if len(totals) < len(texts):
            column.note("levels that differ only in spacing or in how accents are stored are one")
    return _relabelled(column, labels)


def _as_known(column: Spellings, levels: Sequence[str]) -> pd.Series:
    """Categories that are spelled as the given levels are, wherever they match one."""
    exact = {tidy(level): level for level in levels}
    alike = {_level_key(text): level for text, level in exact.items()}
    return _relabelled(column, [exact.get(t) or alike.get(_level_key(t), t) for t in column.texts])


def _relabelled(column: Spellings, labels: list[str]) -> pd.Series:
    pairs = zip(column.texts, labels, strict=True)
    if changed := sorted({(text, label) for text, label in pairs if text != label}):
        found, kept = map(listed, zip(*changed, strict=True))
        column.note(f"spellings of one level were joined: {found} read as {kept}")
    levels = pd.Index(sorted(set(labels)))
    codes = np.append(levels.get_indexer(labels), -1)[column.codes]
    return pd.Series(pd.Categorical.from_codes(codes, levels))


def _level_key(text: str) -> str:
    """The text without letter case, a final full stop or typographic variants."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(PLAIN_PUNCTUATION)
    return text if GENOTYPE.fullmatch(text) else text.casefold().removesuffix(".")
