"""How far two trees put the same pairs of cases together. Pairs are counted, never listed."""

from typing import NamedTuple

import numpy as np


class Pairs(NamedTuple):
    """Ordered pairs of different cases, by the first one's leaf in the first tree."""

    within: np.ndarray  # both in that leaf
    within_shared: np.ndarray  # and together in the second tree
    across: np.ndarray  # the other case in another leaf
    across_shared: np.ndarray

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> "Pairs":
        """From each row's leaf in both trees, and its number of cases."""
        sizes, other_sizes = np.bincount(first, counts), np.bincount(second, counts)
        keys = first * len(other_sizes) + second
        if len(sizes) * len(other_sizes) > 4 * len(keys):
            keys = np.unique(keys, return_inverse=True)[1]
        in_both = np.bincount(keys, counts)[keys]
        return cls(
            sizes * (sizes - 1),
            np.bincount(first, counts * (in_both - 1)),
            sizes * (sizes.sum() - sizes),
            np.bincount(first, counts * (other_sizes[second] - in_both)),
        )

    @property
    def adjusted_rand(self) -> float:
        """Hubert and Arabie's index: 1 for the same leaves, and 0 for chance agreement."""
        within, both, across, second_only = (float(own.sum()) for own in self)
        second = both + second_only
        by_chance = within * second / max(within + across, 1)
        most = (within + second) / 2
        return (both - by_chance) / (most - by_chance) if most - by_chance > 1e-12 * most else 1.0
