"""A survey's strata and clusters."""

from dataclasses import dataclass, replace

import numpy as np

from stattrees.inputs.columns import factorize, plain
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.table import Vector


@dataclass(frozen=True)
class Design:
    """Clusters are taken as drawn with replacement. Without any, each case is its own.

    The design is that of all the cases with a weight, those without an outcome included.
    """

    unit: np.ndarray  # per row: its cluster, or without clusters its stratum
    stratum_of_cluster: np.ndarray  # empty without clusters
    n_in_stratum: np.ndarray  # clusters, or cases

    @property
    def clustered(self) -> bool:
        return len(self.stratum_of_cluster) > 0

    @property
    def stratum(self) -> np.ndarray:
        """Per row."""
        return self.stratum_of_cluster[self.unit] if self.clustered else self.unit

    def of_rows(self, rows: np.ndarray) -> "Design":
        """The same design, as seen from some of the rows."""
        return replace(self, unit=self.unit[rows])

    @property
    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Per stratum, a and b in: variance = Σ a (cluster's total)² - Σ b (stratum's total)².

        A lonely cluster is measured from the overall mean instead of its stratum's, which errs on
        the side of a larger variance. That is R's survey.lonely.psu = "adjust".
        """
        n, lonely = self.n_in_stratum, self.n_in_stratum < 2
        return n / np.where(lonely, n, n - 1), np.where(lonely, 0, 1 / np.maximum(n - 1, 1))


def _numbered(vector: Vector | None, rows: np.ndarray, n_rows: int) -> tuple[np.ndarray, list]:
    """Codes from 0 for the given rows, and what each stands for."""
    if vector is None:
        return np.zeros(len(rows), np.intp), [None]
    codes, distinct = factorize(vector.column)
    lacking = np.zeros(n_rows, bool)
    lacking[rows] = codes[rows] < 0
    vector.refuse(lacking, "Every case needs its stratum and cluster. Fill it in, or drop the row.")
    occurs = np.bincount(codes[rows], minlength=len(distinct)) > 0
    return (occurs.cumsum() - 1)[codes[rows]], list(distinct[np.flatnonzero(occurs)])


def read_design(
    strata: Vector | None, cluster: Vector | None, counts: np.ndarray, source_rows: np.ndarray
) -> tuple[Design, list[str]]:
    """The design of the rows whose count is not zero, as seen from the sample's rows."""
    rows = np.flatnonzero(counts)
    unit, labels = _numbered(strata, rows, len(counts))
    if cluster is None:
        stratum_of_cluster, n_in_stratum = np.empty(0, np.intp), np.bincount(unit, counts[rows])
    else:
        # The same code in two strata names two clusters.
        within, codes = _numbered(cluster, rows, len(counts))
        unit, pairs = factorize(unit * len(codes) + within)
        stratum_of_cluster = np.asarray(pairs) // len(codes)
        n_in_stratum = np.bincount(stratum_of_cluster).astype(float)

    notices, what = [], "case" if cluster is None else "cluster"
    lonely = np.flatnonzero(n_in_stratum < 2)
    if len(lonely) == len(n_in_stratum):
        named = " and ".join(repr(vector.name) for vector in (strata, cluster) if vector)
        raise InputError(
            f"No stratum has more than one {what}, so sampling error cannot be estimated. Check "
            f"{named or 'the data'}; strata and cluster may have been swapped."
        )
    if strata is not None and len(lonely):
        notices.append(
            f"Strata with only one {what} ({strata.name!r} = "
            f"{listed(plain(labels[h]) for h in lonely)}) are measured from the overall mean, "
            "which errs towards larger standard errors."
        )
    of_row = np.zeros(len(counts), np.uint32)
    of_row[rows] = unit
    return Design(of_row[source_rows], stratum_of_cluster.astype(np.uint32), n_in_stratum), notices
