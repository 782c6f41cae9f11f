"""The splits that an analyst dictates: the `force` parameter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stattrees.inputs.columns import as_list
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.schema import Predictor, Schema

MAX_GIVEN_BRANCHES = 32


@dataclass(frozen=True)
class Split:
    """A split given in full, for use in `force`.

    Parameters
    ----------
    predictor : str
        The column.
    at : value or list of values, optional
        Cut an ordered predictor here. A value on a cut goes to the lower branch.
    groups : list of lists, optional
        Group a nominal predictor's levels. Levels not named form one more branch.
    missing : {"alone", "below", "above"}, default "alone"
        Whether missing values get a branch of their own, or join the first or the last one.
        In `groups`, `None` can name them too.

    Examples
    --------
    >>> force = {(): "sex", ("female",): Split("age", at=30.75, missing="below")}
    """

    predictor: Any
    at: Any = None
    groups: Sequence[Sequence[Any]] | None = None
    missing: str = "alone"


class Given(NamedTuple):
    """A `Split` applied to a node's rows, in the terms of the splitter's candidates."""

    branch: np.ndarray
    n_branches: int
    missing_branch: int
    cuts: np.ndarray
    branches: np.ndarray


class Order(NamedTuple):
    """What to do at the nodes on one path. Without a predictor, they stay leaves."""

    path: tuple
    predictor: int | None
    split: Split | None


def forced_columns(force: Any) -> list[Any]:
    wishes = force.values() if isinstance(force, Mapping) else [force]
    return [w.predictor if isinstance(w, Split) else w for w in wishes if w is not None]


def read_orders(force: Any, schema: Schema) -> list[Order]:
    """The orders in `force`, those with the fewest wildcards first."""
    if force is None:
        return []
    orders = []
    for path, wish in force.items() if isinstance(force, Mapping) else [((), force)]:
        if not isinstance(path, tuple):
            raise InputError(
                f"The keys of force are paths, not {path!r}: () for the root, ('female',) for the "
                "branch of the root that this value takes, and so on. To force the first split "
                "only, give just the column's name."
            )
        if wish is None:
            orders.append(Order(path, None, None))
            continue
        split = wish if isinstance(wish, Split) else None
        j = schema.position(split.predictor if split else wish, "force")
        predictor = schema.predictors[j]
        if predictor.ignored:
            raise InputError(
                f"force names {predictor.name!r}, which cannot split ({predictor.ignored}). "
                "Force another column."
            )
        orders.append(Order(path, j, split))
    return sorted(orders, key=lambda order: sum(step is ... for step in order.path))


def apply_split(split: Split, predictor: Predictor, values: np.ndarray) -> Given | None:
    """Send values down the branches of a given split. None if a branch would stay empty."""
    if split.missing not in ("alone", "below", "above"):
        raise InputError(f"missing is {split.missing!r}. Use 'alone', 'below' or 'above'.")
    missing = np.isnan(values)
    if predictor.scale == "nominal":
        cuts, branches = np.empty(0), _branch_per_code(split, predictor, values[~missing])
        branch = branches[np.where(missing, 0, values + 1).astype(np.intp)]
        n_branches = max(int(branches.max()) + 1, len(split.groups or ()))
        missing_branch = int(branches[0])
    else:
        cuts, branches = _cuts(split, predictor), np.empty(0, np.int32)
        branch, n_branches, missing_branch = np.searchsorted(cuts, values), len(cuts), -1

    if missing.any() and missing_branch < 0 or split.missing != "alone":
        missing_branch = {"below": 0, "above": n_branches - 1, "alone": n_branches}[split.missing]
        n_branches = max(n_branches, missing_branch + 1)
    branch[missing] = missing_branch
    if n_branches > MAX_GIVEN_BRANCHES:
        raise InputError(f"{split} has {n_branches} branches. Give at most {MAX_GIVEN_BRANCHES}.")
    if n_branches < 2 or not np.bincount(branch, minlength=n_branches).all():
        return None
    return Given(branch, n_branches, missing_branch, cuts, branches)


def _cuts(split: Split, predictor: Predictor) -> np.ndarray:
    wanted = as_list(split.at)
    if not wanted or split.groups is not None:
        raise InputError(f"{predictor.name!r} is ordered: give its cuts in Split(..., at=).")
    cuts = np.unique([predictor.value_of(value) for value in wanted])
    if not np.isfinite(cuts).all():
        raise InputError(f"The cuts of {predictor.name!r} are {listed(wanted)}. Give finite ones.")
    return np.append(cuts, np.inf)


def _branch_per_code(split: Split, predictor: Predictor, valid: np.ndarray) -> np.ndarray:
    if not isinstance(split.groups, list | tuple) or split.at is not None:
        raise InputError(
            f"{predictor.name!r} is nominal: give its levels in Split(..., groups=[[...], [...]])."
        )
    branches = np.full(len(predictor.levels) + 1, -1, np.int32)
    for branch, group in enumerate(split.groups):
        for level in [None] if group is None else as_list(group):
            value = predictor.value_of(level)
            code = 0 if np.isnan(value) else int(value) + 1
            if branches[code] >= 0 or (code == 0 and split.missing != "alone"):
                raise InputError(f"{split} names {level!r} twice. Put it in one group.")
            branches[code] = branch
    present = np.unique(valid).astype(np.intp) + 1
    branches[present[branches[present] < 0]] = len(split.groups)
    return branches
