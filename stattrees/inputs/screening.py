"""Recognise columns that should not be predictors: identifiers and copies of the outcome.

A fixed sample of rows clears most columns quickly. A column is only ever set aside on the
evidence of all its rows.
"""

import re
from collections.abc import Hashable
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import gammaln

from stattrees.inputs.cells import MOST_CODES
from stattrees.inputs.columns import as_column, as_floats, kind_of

SAMPLE_ROWS = 2000
FEWEST_ROWS = 10
MOST_BINS = 1000
LEAST_EVIDENCE = 12.0  # minus the log of the chance that an unrelated column matches as well

_UNIT = (
    "(case|subj|subject|usubj|pat|patient|pt|person|participant|resp|respondent|record|rec|row"
    "|obs|observation|serial|sample|study|customer|client|user|member|employee|student|account"
    "|hh|household|interview|seq)"
)
IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|identifier|uid|uuid|mrn)|id .*|{_UNIT} ?(id|no|nr|num|number|code|key|name)?"
    r"|pid|seqn|index|idx|no|nr|number|key|unnamed \d+"
)
MEASUREMENT_NAME = re.compile(
    r"\b(age|income|salary|wage|price|cost|amount|dose|weight|height|size|count|score|rank"
    r"|time|duration|year|month|week|day|date)s?\b"
)


def is_text_identifier(n_levels: int, n_present: int) -> bool:
    """Whether text has a different value in nearly every one of enough rows to tell."""
    return n_present >= FEWEST_ROWS and n_levels > 0.9 * n_present


def identifier_reason(column: pd.Series) -> str | None:
    """Why the column is an identifier, or None if it is not one."""
    if column.dtype.kind in "bmM":
        return None
    if column.dtype == float and (np.modf(column.to_numpy()[:100])[0] > 0).any():
        return None  # most measurements show a fraction at once
    name = _words(column.name)
    named = bool(IDENTIFIER_NAME.fullmatch(name))
    is_long = len(column) > SAMPLE_ROWS
    sample = (column.iloc[_sample(len(column))] if is_long else column).dropna().infer_objects()
    numeric = sample.dtype.kind in "iuf"
    if sample.dtype.kind in "bmM" or (numeric and not _all_whole(sample.to_numpy(float))):
        return None
    if len(sample) >= 100 and sample.nunique() < len(sample) / 10:
        return None
    present = column.dropna() if is_long else sample
    n_present, n_levels = len(present), present.nunique()
    if numeric and not _all_whole(present.to_numpy(float)):
        return None
    if is_text_identifier(n_levels, n_present):
        if not numeric:
            return "it has a different value in nearly every row"
        if named:
            return "it is named like an identifier and differs in nearly every row"
        if not MEASUREMENT_NAME.search(name) and _is_numbering(present.to_numpy(float)):
            return "it numbers the rows"
    if named and n_levels >= max(30, n_present / 5):
        return "it is named like an identifier and each value covers only a few rows"
    return None


def _words(name: object) -> str:
    """'PatientID' and 'patient_id' both become 'patient id'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def _all_whole(values: np.ndarray) -> bool:
    return bool((np.isfinite(values) & (values == np.rint(values))).all())


def _is_numbering(values: np.ndarray) -> bool:
    """Whole numbers so densely packed would tie often if they were measured, not assigned."""
    n = len(values)
    gaps = np.diff(np.unique(values))
    if len(gaps) == 0:
        return False
    n_ties = n - 1 - len(gaps)
    if n_ties == 0 and gaps.max() == 1:
        return True
    # The median gap stands in for the range where numbers come in blocks, one for each site.
    n_slots = min(gaps.sum() + 1, 2 * n * np.median(gaps))
    expected_ties = n + n_slots * np.expm1(-n / n_slots)
    return bool(10 * n_ties <= expected_ties - LEAST_EVIDENCE)


@lru_cache(maxsize=8)
def _sample(n_rows: int) -> np.ndarray:
    """Fixed, irregular positions: an even stride could fall in step with the rows' pattern."""
    rng = np.random.default_rng(0)
    return np.sort(rng.choice(n_rows, min(n_rows, SAMPLE_ROWS), replace=False))


def leak_reason(column: pd.Series, outcomes: dict[str, np.ndarray]) -> str | None:
    """Why the column is a near-copy of the outcome, or None if it is not one.

    `outcomes` holds "time" and "event" (and with delayed entry "observed", the time since then),
    or "classes", or "number", aligned with the column and free of missing values.
    """
    if len(column) > SAMPLE_ROWS:
        rows = _sample_with_rare_classes(len(column), outcomes)
        sampled = {key: values[rows] for key, values in outcomes.items()}
        if not _leak_reason(column.iloc[rows], sampled, slack=3):
            return None
    return _leak_reason(column, outcomes, slack=1)


def end_dates(dates: pd.DataFrame, time: np.ndarray) -> dict[Hashable, Hashable]:
    """Each date column that lies the follow-up time after another, with that other."""
    rows = _sample(len(time))
    rows = rows[time[rows] > 0][:: len(rows) // 200 + 1]
    seconds = np.array([as_floats(as_column(dates[name]), "date") for name in dates])
    found = {}
    for end, later in zip(dates, seconds, strict=True):
        # In a few rows, a span that is the time in some unit has a steady ratio to it.
        ratios = pd.DataFrame(((later[rows] - seconds[:, rows]) / time[rows]).T)
        unit = ratios.median()
        n_steady = ((ratios - unit).abs() < 0.1 * unit).sum()
        for k in np.flatnonzero(n_steady > 0.4 * ratios.count()):
            if leak_reason(pd.Series(later - seconds[k]), {"time": time}):
                found[end] = dates.columns[k]
                break
    return found


def _sample_with_rare_classes(n_rows: int, outcomes: dict[str, np.ndarray]) -> np.ndarray:
    rows = _sample(n_rows)
    classes = outcomes.get("event", outcomes.get("classes"))
    if classes is None:
        return rows
    counts = np.bincount(classes[rows])
    if counts.max() < 0.9 * len(rows):
        return rows
    rare = np.flatnonzero(classes != classes.dtype.type(counts.argmax()))
    return np.union1d(rows, rare[:: len(rare) // 200 + 1])


def _leak_reason(column: pd.Series, outcomes: dict[str, np.ndarray], slack: int) -> str | None:
    """`slack` widens every tolerance, so that sampling error cannot hide a copy."""
    values = as_column(column.infer_objects() if column.dtype == object else column)
    codes = pd.factorize(values)[0]
    present = codes >= 0
    if present.sum() < 2:
        return None
    kind = values.dtype.kind
    x = as_floats(values[present], kind_of(values)) if kind in "iufmM" else None
    if x is not None and kind in "mM":
        x = x - x.min()
    for key, label in (("event", "the event"), ("classes", "the target")):
        if key not in outcomes:
            continue
        y = outcomes[key].astype(np.intp)
        is_coded = x is None or (codes.max() < MOST_CODES and kind not in "mM")
        if is_coded and _determines(codes[present], y[present], slack):
            return f"it is a recoded copy of {label}"
        if _determines(y, present.astype(np.intp), slack):
            return f"whether it is missing gives away {label}"
        # A filler such as 0 or "none" can stand where a value does not apply.
        usual = codes == np.bincount(codes[present]).argmax()
        if y.max() == 1 and _determines(usual.astype(np.intp), y, slack):
            return f"its commonest value gives away {label}"
    # No baseline measurement predicts a follow-up time as closely as one may predict a number.
    for key, label, rank_loss, unequal in (
        ("time", "the follow-up time", 0.02, 0.5),
        ("observed", "the time under observation", 0.02, 0.5),
        ("number", "the target", 0.001, 0.1),
    ):
        if key not in outcomes:
            continue
        y = outcomes[key][present]
        if x is not None and codes.max() + 1 >= FEWEST_ROWS:
            if abs(_rank_correlation(x, y)) >= 1 - slack * rank_loss:
                return f"it is a rescaled or transformed copy of {label}"
            if _share_proportional(x, y) >= 1 - unequal - 0.05 * (slack - 1):
                return f"it repeats {label} in most rows"
        if codes.max() < MOST_BINS and _is_binned(codes[present], y, slack):
            return f"it is a grouped copy of {label}"
    return None


def _information(counts: np.ndarray) -> float:
    """n times the entropy: about minus the log of the chance of guessing every row's group."""
    counts = counts[counts > 0]
    return float(-(counts * np.log(counts / counts.sum())).sum())


def _determines(x: np.ndarray, y: np.ndarray, slack: int) -> bool:
    """Whether knowing code x removes 97% of the errors in guessing code y (Goodman and
    Kruskal's lambda), on more evidence than chance could supply."""
    sizes = np.bincount(x)
    n_levels = np.count_nonzero(sizes > 1)
    repeated = sizes[x] > 1  # a level seen once fits any outcome
    if 2 * repeated.sum() < len(x) or n_levels < 2:
        return False
    x, y = x[repeated], y[repeated]
    totals = np.bincount(y)
    if _information(totals) - n_levels * np.log(np.count_nonzero(totals)) < LEAST_EVIDENCE:
        return False
    pairs, counts = np.unique(x * len(totals) + y, return_counts=True)
    right = np.zeros(len(sizes), np.intp)
    np.maximum.at(right, pairs // len(totals), counts)
    return bool(len(y) - right.sum() <= 0.03 * slack * (len(y) - totals.max()))


def _rank_correlation(x: np.ndarray, y: np.ndarray) -> float:
    a, b = _centred_ranks(x), _centred_ranks(y)
    spread = np.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum() / spread) if spread else 0.0


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2 - len(values) / 2)[position]


def _share_proportional(x: np.ndarray, y: np.ndarray) -> float:
    """The share of rows where x is y in some unit, as progression time is often survival time."""
    usable = (y != 0) & np.isfinite(x)
    x, y = x[usable], y[usable]
    if len(y) < FEWEST_ROWS:
        return 0.0
    scaled = np.median(x / y) * y
    # Allow for the rounding of x, as long as that is fine beside its spread.
    rounding = min(np.diff(np.unique(x)).min(initial=np.inf), scaled.std() / 20)
    equal = np.abs(x - scaled) <= rounding * 0.75
    if len(np.unique(x[equal])) < FEWEST_ROWS:
        return 0.0
    # Rows that share one value, such as the end of the study, say nothing about the rest.
    values, counts = np.unique(y, return_counts=True)
    return float(equal[y != values[counts.argmax()]].mean()) if len(values) > 1 else 0.0


def _is_binned(codes: np.ndarray, y: np.ndarray, slack: int) -> bool:
    """Whether the levels cut y into ranges that touch. A strong predictor's groups overlap, or
    else lie apart with few values between them."""
    sizes = np.bincount(codes)
    low, high = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.minimum.at(low, codes, y)
    np.maximum.at(high, codes, y)
    order = np.lexsort((high, low))
    low, high, sizes = low[order], high[order], sizes[order]
    if len(sizes) < 2 or (high[:-1] > low[1:]).any():
        return False
    # Rounding can put one value of y on both sides of a cut, but not in many rows.
    on_a_cut = np.isin(y, low[1:][high[:-1] == low[1:]]).mean()
    # Of the n! orders of the rows, k! n_1! ... n_k! keep the k levels apart.
    evidence = gammaln(len(y) + 1) - gammaln(len(sizes) + 1) - gammaln(sizes + 1).sum()
    if on_a_cut > 0.1 * slack or evidence < LEAST_EVIDENCE:
        return False
    if (low == high).all():
        return True
    groups = np.split(np.sort(y), sizes.cumsum()[:-1])
    q10, q25, q75, q90 = np.array([np.quantile(g, [0.1, 0.25, 0.75, 0.9]) for g in groups]).T
    between = q10[1:] - q90[:-1] - np.diff(np.unique(y)).min()
    within = np.maximum((q75 - q25)[1:], (q75 - q25)[:-1])
    return bool(np.average(between <= slack * within, weights=sizes[1:] + sizes[:-1]) >= 0.5)
