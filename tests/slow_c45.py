"""C4.5 written plainly. A case is (values, class, count, weight of one case); None is unknown."""

import math
from collections import Counter
from itertools import pairwise

from scipy.stats import entropy

Z, TINY = 0.6925, 1e-9


def size(cases):
    return sum(count for _, _, count, _ in cases)


def class_weights(cases):
    weights = Counter()
    for _, label, count, weight in cases:
        weights[label] += count * weight
    return weights


def mass(cases):
    return sum(class_weights(cases).values())


def bits(weights):
    total = sum(weights)
    return -sum(w / total * math.log2(w / total) for w in weights)


def information(cases):
    return mass(cases) * bits(class_weights(cases).values())


def branch_of(value, cut):
    return value if cut is None else value > cut


def known_parts(cases, name, cut):
    parts = {}
    for case in cases:
        if case[0][name] is not None:
            parts.setdefault(branch_of(case[0][name], cut), []).append(case)
    return dict(sorted(parts.items()))


def divide(cases, name, cut):
    parts = known_parts(cases, name, cut)
    known = sum(map(mass, parts.values()))
    unknown = [case for case in cases if case[0][name] is None]
    return {
        key: part + [(x, y, count * mass(part) / known, w) for x, y, count, w in unknown]
        for key, part in parts.items()
    }


def gain_of(cases, name, cut):
    parts = known_parts(cases, name, cut).values()
    known = [case for part in parts for case in part]
    return (information(known) - sum(map(information, parts))) / mass(cases)


def best_test(cases, name, sample):
    """The gain and the cut, or None."""
    known = [case for case in cases if case[0][name] is not None]
    values = sorted({case[0][name] for case in known})
    if values and isinstance(values[0], str):
        large = [size(part) >= 2 - TINY for part in known_parts(cases, name, None).values()]
        return (max(gain_of(cases, name, None), 0), None) if sum(large) >= 2 else None
    least = min(25, max(2, 0.1 * size(known) / len(class_weights(sample))))
    halfway = [
        (low + high) / 2
        for low, high in pairwise(values)
        if min(map(size, known_parts(cases, name, low).values())) >= least - TINY
    ]
    if not halfway:
        return None
    best = max(halfway, key=lambda cut: round(gain_of(cases, name, cut), 11))
    gain = gain_of(cases, name, best) - math.log2(len(halfway)) / size(cases)
    cut = max(x[name] for x, *_ in sample if x[name] is not None and x[name] <= best + TINY)
    return (gain, cut) if gain > TINY else None


def grow(cases, sample, by_ratio):
    """None for a leaf, or (name, cut, children)."""
    if len(class_weights(cases)) == 1:
        return None
    tests = {name: test for name in cases[0][0] if (test := best_test(cases, name, sample))}
    if not tests:
        return None
    average = sum(gain for gain, _ in tests.values()) / len(tests)

    def worth(name):
        gain, cut = tests[name]
        weights = [mass(part) for part in known_parts(cases, name, cut).values()]
        unknown = mass([case for case in cases if case[0][name] is None])
        return round(gain / entropy([*weights, unknown], base=2) if by_ratio else gain, 11)

    name = max((name for name in tests if tests[name][0] >= average - 1e-12), key=worth)
    parts = divide(cases, name, cut := tests[name][1])
    return name, cut, {key: grow(part, sample, by_ratio) for key, part in parts.items()}


def upper_limit(n, e):
    if e < TINY:
        return n * (1 - 0.25 ** (1 / n))
    if e < 1:
        return (1 - e) * upper_limit(n, 0) + e * upper_limit(n, 1)
    if (q := e + 0.5) >= n - TINY:
        return e + 0.67 * (n - e)
    return n * (q + Z * Z / 2 + Z * math.sqrt(q * (1 - q / n) + Z * Z / 4)) / (n + Z * Z)


def errors(tree, cases, estimate=upper_limit):
    if tree is None:
        return estimate(mass(cases), mass(cases) - max(class_weights(cases).values()))
    name, cut, children = tree
    parts = divide(cases, name, cut)
    return sum(errors(children.get(key), part, estimate) for key, part in parts.items())


def collapse(tree, cases):
    if errors(tree, cases, lambda n, e: e) >= errors(None, cases, lambda n, e: e) - TINY:
        return None
    name, cut, children = tree
    return name, cut, {k: collapse(children[k], own) for k, own in divide(cases, name, cut).items()}


def prune(tree, cases):
    if tree is None:
        return None
    name, cut, children = tree
    parts = divide(cases, name, cut)
    children = {key: prune(children.get(key), part) for key, part in parts.items()}
    tree, largest = (name, cut, children), max(parts, key=lambda key: round(mass(parts[key]), 9))
    as_tree, as_branch, as_leaf = (errors(t, cases) for t in (tree, children[largest], None))
    if as_leaf <= min(as_tree, as_branch) + 0.1:
        return None
    return prune(children[largest], cases) if as_branch <= as_tree + 0.1 else tree


def outline(tree, cases):
    """Each node's predictor, cut and size, in reading order."""
    name, cut, children = tree or (None, None, {})
    yield name, cut, size(cases)
    for key, part in divide(cases, name, cut).items() if tree else ():
        yield from outline(children[key], part)


def shares(tree, cases, values, labels):
    if tree is not None:
        name, cut, children = tree
        parts = divide(cases, name, cut)
        if values[name] is None:
            mixed = [0.0] * len(labels)
            for key, part in parts.items():
                own, share = shares(children[key], part, values, labels), mass(part) / mass(cases)
                mixed = [a + share * b for a, b in zip(mixed, own, strict=True)]
            return mixed
        if (key := branch_of(values[name], cut)) in parts:
            return shares(children[key], parts[key], values, labels)
    return [class_weights(cases)[label] / mass(cases) for label in labels]
