import json
import math

import numpy as np
import pytest
from shared_files import shared

from stattrees.compiled import kernel
from stattrees.stats.multipliers import log_exhaustive_multiplier, log_kass_multiplier
from stattrees.stats.tails import log_chi2_tail


@kernel
def compiled_kass(n_categories, n_groups, ordered, floating, scratch):
    return log_kass_multiplier(n_categories, n_groups, ordered, floating, scratch)


@kernel
def compiled_exhaustive(n_categories, ordered):
    return log_exhaustive_multiplier(n_categories, ordered)


def log_multiplier(kind, n, r, function=compiled_kass):
    return function(n, r, kind != "nominal", kind == "floating", np.full(n + 1, np.nan))


def log_of(integer):
    return pytest.approx(math.log(integer), abs=1e-11, rel=0)


def test_nominal_multiplier_is_the_stirling_number():
    row = [1]
    for n in range(1, 1001):
        row = [0] + [row[k - 1] + k * row[k] for k in range(1, n)] + [1]
        if n <= 30 or n in (255, 1000):
            for r in range(1, n + 1):
                assert log_multiplier("nominal", n, r) == log_of(row[r])


@pytest.mark.parametrize("n", [2, 3, 4, 11, 255, 1000])
def test_ordered_multipliers_equal_exact_integers(n):
    assert log_multiplier("ordinal", n, 1) == log_multiplier("floating", n, 1) == 0
    for r in range(2, n + 1):
        assert log_multiplier("ordinal", n, r) == log_of(math.comb(n - 1, r - 1))
        floating = math.comb(n - 2, r - 2) + r * math.comb(n - 2, r - 1)
        assert log_multiplier("floating", n, r) == log_of(floating)


@pytest.mark.parametrize("function", [log_exhaustive_multiplier, compiled_exhaustive])
def test_exhaustive_multipliers(function):
    for n, ordered, nominal in [(1, 1, 1), (2, 1, 3), (5, 10, 60), (1000, 499_500, 499_999_500)]:
        assert function(n, True) == log_of(ordered)
        assert function(n, False) == log_of(nominal)


@pytest.mark.parametrize("function", [log_kass_multiplier, compiled_kass])
def test_adjusted_p_equals_spss_modeler(function):
    path = shared("reference/expected/spss_modeler_multipliers.json")
    splits = json.loads(path.read_text())["splits"]
    assert {split["kind"] for split in splits} == {"nominal", "ordinal", "floating"}
    for split in splits:
        log_p = log_chi2_tail(split["stat"], float(split["df"]))
        log_p += log_multiplier(split["kind"], split["categories"], len(split["table"]), function)
        assert math.exp(log_p) == pytest.approx(split["adj_p"], rel=1e-8, abs=0)
