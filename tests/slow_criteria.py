"""Split criteria from their definitions, and the search that tries every split."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import entropy


def class_score(name, left, y):
    table = np.array([np.bincount(y[side], minlength=y.max() + 1) for side in (left, ~left)])
    sizes, overall = table.sum(axis=1), table.sum(axis=0) / len(y)
    shares = table / sizes[:, np.newaxis]
    if name == "twoing":
        return sizes.prod() / len(y) ** 2 / 4 * abs(shares[0] - shares[1]).sum() ** 2
    if name == "theta":
        return table.max(axis=1).sum() / len(y)
    if name == "delta":
        return sizes @ abs(shares - overall).sum(axis=1)
    if name == "belson":
        return abs(table[0, 0] - sizes[0] * overall[0])
    impurity = {
        "gini": lambda p: 1 - p @ p,
        "entropy": lambda p: entropy(p, base=2),
        "misclassification": lambda p: 1 - p.max(),
    }[name]
    return impurity(overall) - sizes @ [impurity(p) for p in shares] / len(y)


def squares(y):
    return ((y - y.mean()) ** 2).sum()


def between_squares(left, y):
    return squares(y) - squares(y[left]) - squares(y[~left])


def every_split(column, min_leaf=1):
    """As masks of the left branch. The column has no missing values."""
    values = sorted(set(column))
    if pd.api.types.is_numeric_dtype(column):
        groups = [values[:k] for k in range(1, len(values))]
    else:
        groups = [group for k in range(1, len(values)) for group in combinations(values, k)]
    masks = (column.isin(group).to_numpy() for group in groups)
    return [left for left in masks if min(left.sum(), (~left).sum()) >= min_leaf]


def assert_best_scores(model, X, y, name):
    found = model.fit(X, y).candidates(0).set_index("predictor")["statistic"]
    for column in X:
        best = max(class_score(name, left, y) for left in every_split(X[column]))
        np.testing.assert_allclose(found[column], best, atol=1e-12)


def mixed(n=200, n_classes=None, seed=0):
    """Numeric and nominal predictors, and a number or class that depends on them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dose": rng.integers(0, 12, n),
            "site": rng.choice(list("abcde"), n),
            "age": rng.integers(20, 60, n),
        }
    )
    y = (X.dose / 4 + 1.5 * X.site.isin(["b", "d"]) * (X.age > 35)).to_numpy() + rng.normal(size=n)
    return X, y if n_classes is None else pd.qcut(y, n_classes, labels=False)
