"""Gray's (1988) test of equal cumulative incidence, as R's cmprsk computes it with rho = 0."""

import numpy as np

from stattrees.compiled import inner


@inner
def gray_scores(
    tables: np.ndarray, vectors: np.ndarray, matrices: np.ndarray, mixed_ties: bool
) -> None:
    """Add the groups' scores to vector 0, and their covariance to the lower half of matrix 0.

    The covariance needs sums over later times, C. A first pass adds them up, and the second takes
    each time's term away again as it passes.

    cmprsk leaves out the covariance of events and competing events that share a time, so its
    statistic is too large under heavy ties. `mixed_ties` puts that in.
    """
    n_groups, size = len(tables), tables.shape[1] // 3
    scores, survival, incidence, h, term = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
    )
    covariance, later = matrices[0], matrices[1]
    for g in range(n_groups):
        for k in range(n_groups):
            later[k, g] = 0.0
    for sign in (1.0, -1.0):
        pooled_incidence = 0.0
        for g in range(n_groups):
            survival[g], incidence[g] = 1.0, 0.0
        for t in range(1, size):
            total_h = total_r = d = 0.0
            for g in range(n_groups):
                h[g] = tables[g, 1 + t] / survival[g] if tables[g, 1 + t] > 0 else 0.0
                total_h, total_r = total_h + h[g], total_r + h[g] * (1 - incidence[g])
                d += tables[g, 1 + size + t]
            if total_h == 0:
                continue
            hazard = d / (total_h * (1 - pooled_incidence)) if pooled_incidence < 1 else 0.0
            pooled_incidence += d / total_h
            for k in range(n_groups):
                at_risk, events = tables[k, 1 + t], tables[k, 1 + size + t]
                competing, before = tables[k, 1 + 2 * size + t], survival[k]
                if at_risk == 0:
                    continue
                if sign > 0:
                    scores[k] += events - d * h[k] * (1 - incidence[k]) / total_r
                incidence[k] += before * events / at_risk
                survival[k] *= 1 - (events + competing) / at_risk
                for g in range(n_groups):
                    term[g] = h[g] * ((g == k) - h[k] / total_h)
                    later[k, g] += sign * term[g] * hazard
                if sign > 0 or d + competing == 0:
                    continue

                f = (1 - pooled_incidence) / survival[k] if survival[k] > 0 else 0.0
                v = before * d / (total_h * at_risk)
                if d > 1:
                    v *= 1 - (d - 1) / (total_h * before - 1)
                q = (f * before / at_risk) ** 2 * competing
                if competing > 1:
                    q *= 1 - (competing - 1) / (at_risk - 1)
                both = mixed_ties * f * before * d * competing / (total_h * at_risk**2)
                for g in range(n_groups):
                    term[g] += (1 - f) * later[k, g]
                    for j in range(g + 1):
                        covariance[g, j] += (term[g] * later[k, j] + term[j] * later[k, g]) * both
                        covariance[g, j] += term[g] * term[j] * v + later[k, g] * later[k, j] * q
