"""Short, seeded versions of the false-split and power benchmarks."""

import numpy as np
import pytest
from false_splits import SCENARIOS, SEARCHES, false_split_rate
from power import power
from scipy.stats import binom

RUNS = 300


@pytest.mark.parametrize(
    "number", [k for k, (_, predictors) in enumerate(SCENARIOS) if "20,000" not in predictors]
)
def test_noise_is_split_at_most_alpha_of_the_time(number):
    rate = false_split_rate(*SCENARIOS[number], RUNS, split=SEARCHES[number % 3])
    assert rate * RUNS <= binom.ppf(0.998, RUNS, 0.05)


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        (("coin flip", "500 rows, one of 20 levels"), {"adjust": "none"}),
        (("coin flip", "500 rows, 100 mixed"), {"adjust": "kass"}),
        (("unequal spread", "450 rows against 50"), {"test": "f"}),
    ],
)
def test_the_simulation_catches_the_textbook_versions(scenario, settings):
    assert false_split_rate(*scenario, 100, **settings) > 0.2


def test_the_two_tests_together_are_more_powerful_than_kass_alone():
    effects = ["linear", "step", "U-shaped", "10 levels", "20 levels"]
    default = np.array([power(effect, 600) for effect in effects])
    kass = np.array([power(effect, 600, adjust="kass", alpha_merge=0.05) for effect in effects])
    assert default.mean() > max(kass.mean() + 0.07, 0.43)
    assert (default > kass - 0.11).all()
