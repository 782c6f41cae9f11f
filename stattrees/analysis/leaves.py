"""A study's table of leaves: the model's own, with hazard ratios and the estimates' basis."""

from typing import Any

import numpy as np
import pandas as pd

from stattrees.inputs.errors import InputError, listed
from stattrees.stats.cox import GroupHazards
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.domains import DomainSurvival

EXPLORATORY, HELD_OUT = "exploratory", "held-out"
# The model has a coefficient for each leaf, and its time grows with their number cubed.
MAX_LEAVES = 500


def leaves_table(model: Any, reference: Any, basis: str, **options: Any) -> pd.DataFrame:
    has_curves = isinstance(model.estimates_, SurvivalEstimates)
    if reference is not None and not has_curves:
        raise InputError("reference applies to the hazard ratios of a survival tree. Leave it out.")
    if unknown := sorted(set(options) - ({"times", "horizon"} if has_curves else set())):
        raise InputError(
            f"This tree's leaves() has no option {listed(unknown)}. Only a survival tree takes "
            "any: times and horizon."
        )
    table = model.leaves(**options)
    if has_curves:
        table = table.assign(**hazard_ratio_columns(model.estimates_, reference))
    return table.assign(basis=basis)


def why_no_ratios(estimates: SurvivalEstimates) -> str | None:
    if isinstance(estimates, DomainSurvival):
        return "Cox's intervals would ignore the survey design"
    return f"more than {MAX_LEAVES} leaves" if len(estimates.tables) > MAX_LEAVES else None


def hazard_ratio_columns(estimates: SurvivalEstimates, reference: Any) -> dict[str, Any]:
    """Each leaf against the reference, which is by default the one with the lowest hazard."""
    leaves = estimates.tree.leaves.tolist()
    if reason := why_no_ratios(estimates):
        if reference is not None:
            raise InputError(f"There are no hazard ratios here: {reason}. Leave reference out.")
        return {"hazard_ratio_omitted": reason}
    tables, position = [estimates.tables[leaf] for leaf in leaves], None
    if reference is not None:
        if estimates.tree.check_node(reference) not in leaves:
            raise InputError(f"reference is {reference}, but the leaves are {listed(leaves, 20)}.")
        if not tables[position := leaves.index(reference)].events.any():
            raise InputError(f"reference is leaf {reference}, which has no events. Give another.")
    hazards = GroupHazards.of(tables, position)
    if position is None:
        position = int(np.nan_to_num(hazards.beta, nan=np.inf).argmin())
    names = (ratio_name(estimates) + end for end in ("", "_low", "_high"))
    columns = dict(zip(names, hazards.ratios(position).T, strict=True))
    return columns | {"reference": leaves[position]}


def ratio_name(estimates: SurvivalEstimates) -> str:
    return "cause_specific_hazard_ratio" if estimates.has_competing_risks else "hazard_ratio"
