"""Ranks and bins against slow, obvious versions."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from stattrees.inputs.binning import Binning
from stattrees.inputs.errors import InputError
from stattrees.inputs.follow_up import surv
from stattrees.inputs.ranks import sort_order
from stattrees.inputs.sample import make_sample

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
    "integers": lambda rng, n: rng.integers(-7, 30, n) * 1.0,
    "sparse integers": lambda rng, n: rng.integers(0, 40, n) ** 5 * 1.0,
    "zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.08),
    "spikes": lambda rng, n: np.where(
        rng.random(n) < 0.8, rng.integers(0, 3, n), rng.normal(size=n)
    ),
    "last bits": lambda rng, n: 1 + rng.integers(0, n, n) * 2.0**-52,
    "negative last bits": lambda rng, n: -1 - rng.integers(0, n, n) * 2.0**-52,
    "last bits and outliers": lambda rng, n: np.where(
        rng.random(n) < 0.1, -1e9, 1 + rng.integers(0, n, n) * 2.0**-52
    ),
    "offset": lambda rng, n: 1e12 + rng.normal(size=n),
    "skewed": lambda rng, n: np.exp(rng.normal(size=n) * 40),
    "extremes": lambda rng, n: rng.choice([-1.7e308, -5e-324, -0.0, 0.0, 5e-324, 1.7e308], n),
    "huge integers": lambda rng, n: 2.0**70 + rng.integers(0, 5, n) * 2.0**18,
}


def encode(X, n_bins, spss=False, **options):
    return make_sample(X, np.zeros(len(X)), "numbers", **options).codes(Binning(n_bins, spss))


def slow_bins(counts, n_bins, spss):
    """The bin of each distinct value, from 1, in exact arithmetic."""
    counts = [int(count) for count in counts]
    if n_bins is None or (len(counts) <= n_bins and not spss):
        return np.arange(1, len(counts) + 1)
    cap = None
    if not spss:
        rising = sorted(counts)
        caps = (Fraction(sum(rising[: len(rising) - h]), n_bins - h) for h in range(n_bins))
        cap = next(cap for h, cap in enumerate(caps) if rising[-1 - h] <= cap)
        cap = cap if rising[-1] >= cap else None
        counts = [min(count, cap or count) for count in counts]
    bins, below, total = [], 0, sum(counts)
    for i, count in enumerate(counts):
        number = n_bins * (2 * below + count + 1) // (2 * (total + 1))
        bins.append(max(number, bins[-1] + (count == counts[i - 1] == cap)) if i else number)
        below += count
    return np.unique(bins, return_inverse=True)[1] + 1


def check_column(codes, j, values, counts, n_bins, spss):
    present = ~np.isnan(values)
    distinct, ranks = np.unique(values[present], return_inverse=True)
    bins = slow_bins(np.bincount(ranks, counts[present]), n_bins, spss)
    expected = np.zeros(len(values), dtype=int)
    expected[present] = bins[ranks]
    np.testing.assert_array_equal(codes.matrix[j], expected)
    own = slice(codes.starts[j], codes.starts[j + 1])
    by_bin = pd.Series(distinct).groupby(bins)
    np.testing.assert_array_equal(codes.lowest[own], [np.nan, *by_bin.min()])
    np.testing.assert_array_equal(codes.highest[own], [np.nan, *by_bin.max()])


@pytest.mark.parametrize("n_rows", [64, 700, 20_000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n_bins", "spss"),
    [(None, False), (2, False), (10, False), (10, True), (64, False), (300, False)],
)
def test_codes_equal_the_slow_version(n_rows, weighted, n_bins, spss):
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame({name: draw(rng, n_rows) for name, draw in COLUMNS.items()})
    X = X.join(X.mask(rng.random(X.shape) < 0.1), rsuffix=" with gaps")
    counts = rng.geometric(0.2, n_rows) if weighted else np.ones(n_rows)
    target = surv(rng.random(n_rows), np.ones(n_rows))
    sample = make_sample(X, target, "survival", freq_weight=counts)
    codes = sample.codes(Binning(n_bins, spss))
    for j in range(X.shape[1]):
        values = X.iloc[sample.source_rows, j].to_numpy()
        np.testing.assert_array_equal(sample.values(j), values)
        check_column(codes, j, values, counts[sample.source_rows], n_bins, spss)


@pytest.mark.parametrize("name", COLUMNS)
def test_sort_order_is_a_stable_argsort(name):
    values = COLUMNS[name](np.random.default_rng(1), 3000)
    np.testing.assert_array_equal(sort_order(values), np.argsort(values, kind="stable"))


def test_small_tied_columns_equal_the_slow_version():
    rng = np.random.default_rng(2)
    X = np.floor(rng.normal(size=(40, 400)) ** 3 * rng.uniform(1, 6, 400))
    for n_bins, spss in [(3, False), (7, False), (10, False), (10, True)]:
        codes = encode(X, n_bins, spss)
        assert np.diff(codes.starts).max() <= n_bins + 1
        for j in range(X.shape[1]):
            check_column(codes, j, X[:, j], np.ones(40), n_bins, spss)


def test_a_heavy_tie_takes_one_bin():
    x = np.r_[np.zeros(1035), np.arange(1, 91)][:, None]
    assert np.bincount(encode(x, 10).matrix[0]).tolist() == [0, 1035] + [10] * 9
    assert encode(x, 10, spss=True).matrix.max() == 2


def test_neighbouring_heavy_ties_never_share_a_bin():
    for position in range(17):
        counts = np.ones(18)
        counts[position : position + 2] = 500
        codes = encode(np.arange(18.0)[:, None], 10, freq_weight=counts).matrix[0]
        assert codes[position] != codes[position + 1]
        assert codes.max() <= 10


def test_few_distinct_values_are_kept_except_by_spss():
    x = np.repeat([0, 1, 2, 3], [92, 4, 3, 1])[:, None]
    assert encode(x, 10).highest[1:].tolist() == [0, 1, 2, 3]
    assert encode(x, 10, spss=True).highest[1:].tolist() == [0, 3]


@pytest.mark.parametrize("n_rows", [11, 20, 99, 100, 1234])
def test_without_ties_the_default_is_spss(n_rows):
    x = np.random.default_rng(3).normal(size=(n_rows, 1))
    np.testing.assert_array_equal(encode(x, 10).matrix, encode(x, 10, spss=True).matrix)


@pytest.mark.parametrize("spss", [False, True])
def test_bins_ignore_units_and_order_and_count_weights_as_rows(spss):
    rng = np.random.default_rng(4)
    X, counts = rng.normal(size=(300, 3)).round(1).clip(0), rng.integers(1, 9, 300)
    codes = encode(X, 10, spss, freq_weight=counts).matrix
    order = rng.permutation(counts.sum())
    repeated = np.exp(X).repeat(counts, axis=0)[order] * 1e-9
    np.testing.assert_array_equal(
        encode(repeated, 10, spss).matrix, codes.repeat(counts, axis=1)[:, order]
    )


@pytest.mark.parametrize(
    ("k", "n_bins", "dtype"), [(255, 1000, np.uint8), (256, 1000, np.uint16), (9, None, np.uint32)]
)
def test_bins_are_as_narrow_as_they_can_be_and_ranks_are_wide(k, n_bins, dtype):
    X = pd.DataFrame(
        {"before": np.arange(k) % 2 == 0, "x": np.arange(k), "after": np.arange(k) % 3}
    )
    codes = encode(X, n_bins)
    assert codes.matrix.dtype == dtype
    np.testing.assert_array_equal(codes.matrix, X.to_numpy(int).T + 1)


@pytest.mark.parametrize("k", [126, 127, 128, 255, 256, 1000])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_levels_are_never_binned(k, dtype):
    x = pd.Series([f"{i:04}" for i in range(k)] * 12, dtype=dtype)
    codes = encode(x.to_frame("x"), 10)
    np.testing.assert_array_equal(codes.matrix[0], np.tile(np.arange(1, k + 1), 12))
    assert codes.matrix.dtype == (np.uint8 if k < 256 else np.uint16)


def test_layout_for_compiled_code():
    X = pd.DataFrame({"a": ["u", None, "t"], "same": 1.0, "x": [2.5, -1, np.nan], "one": "k"})
    codes = encode(X, 10)
    assert codes.matrix.tolist() == [[2, 0, 1], [0, 0, 0], [2, 1, 0], [0, 0, 0]]
    assert codes.starts.tolist() == [0, 3, 4, 7, 8]
    assert codes.ordered.tolist() == [False, True, True, False]
    np.testing.assert_array_equal(codes.lowest, [np.nan, 0, 1, np.nan, np.nan, -1, 2.5, np.nan])
    assert [array.dtype for array in codes] == [np.uint8, np.int64, bool, float, float]
    assert all(array.flags.c_contiguous and array.flags.writeable for array in codes)


@pytest.mark.parametrize("n_bins", [0, 1, 2.5, "10"])
def test_impossible_bin_counts(n_bins):
    with pytest.raises(InputError, match="n_bins"):
        Binning(n_bins)


def test_x_is_neither_copied_nor_changed():
    rng = np.random.default_rng(5)
    X = pd.DataFrame(rng.normal(size=(50_000, 30))).round({0: 0})
    target, before = surv(rng.random(len(X)), np.ones(len(X))), X.copy()
    encode(X[:100], 10)  # compiling takes memory too
    tracemalloc.start()
    codes = make_sample(X, target, "survival").codes(Binning(10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - codes.matrix.nbytes < 64 * len(X)
    pd.testing.assert_frame_equal(X, before)


def test_a_wide_frame_of_mixed_dtypes():
    rng = np.random.default_rng(6)
    parts = [rng.normal(size=(50, 70)), rng.integers(0, 9, (50, 70)), rng.random((50, 2)) < 0.5]
    X = pd.concat([pd.DataFrame(part) for part in parts], axis=1, ignore_index=True)
    np.testing.assert_array_equal(encode(X, None).matrix, X.rank(method="dense").T)
