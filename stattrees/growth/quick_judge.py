"""The judge of ensembles: p-values from the search's own scores, without an exact test."""

import math
from typing import Any, NamedTuple

from stattrees.compiled import implements
from stattrees.growth.binary import Binary, best_split, log_p_of_best_cut
from stattrees.growth.judge import as_chosen, nothing_further, settle, weigh_further, weigh_groups
from stattrees.stats.statistic import Table, cut_df, score_groups
from stattrees.stats.tails import log_chi2_tail


class QuickSignificance(NamedTuple):
    """Without any effect, each kind of predictor gets a roughly uniform p-value.

    A nominal predictor competes on the test of all its levels, since Kass's multiplier would
    put it at a disadvantage. For an ordered one, the maximally selected p-value is an expected
    number of crossings, m, and the chance of any is about 1 - exp(-m).

    A predictor that cannot beat the best so far is passed over, as if it could not split.
    """


@implements(weigh_groups, QuickSignificance)
def _weigh_groups(
    judge: QuickSignificance,
    search: Binary,
    statistic: Any,
    table: Table,
    ordered: bool,
    n_cases: float,
    found: Any,
    to_beat: float,
) -> None:
    df, n_present = cut_df(statistic), len(table.present)
    if ordered:
        score = best_split(search, statistic, table, True, n_cases)
        log_p = log_chi2_tail(score, df)
        if log_p < to_beat and n_present > 2 and score > 0:
            log_p = log_p_of_best_cut(search, table, n_cases, score, df)
            log_p = math.log(-math.expm1(-math.exp(log_p))) if log_p > -30 else log_p
    else:
        whole_table = score_groups(statistic, table.cells, table.present)
        log_p = log_chi2_tail(whole_table, df * (n_present - 1))
        score = best_split(search, statistic, table, False, n_cases) if log_p < to_beat else -1.0
    if score >= 0 and log_p < to_beat:
        found.n_branches, found.statistic = 2, search.taken[0]
        found.df, found.log_p_adjusted = df, log_p


implements(weigh_further, QuickSignificance)(nothing_further)
implements(settle, QuickSignificance)(as_chosen)
