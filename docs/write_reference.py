"""Writes reference.md from the signatures, the docstrings and the command line's own help.

python docs/write_reference.py
"""

import argparse
import inspect
from collections import defaultdict
from pathlib import Path

import stattrees as st
from stattrees import cli_options
from stattrees.estimators.base import Model

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

Every public name, with its defaults. `help(st.SurvivalTree)` and the like explain each parameter.
This page is written by `python docs/write_reference.py`."""


def call(name, function):
    shown = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(shown)}`"


def purpose(thing):
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def table(heading, columns, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [columns, *rows]]
    lines.insert(1, " | ".join(["---"] * len(columns)))
    return f"{heading}\n\n" + "\n".join(f"| {line} |" for line in lines)


def methods(cls):
    """Without those that come from scikit-learn."""
    return {
        name: method
        for name, method in inspect.getmembers(cls, inspect.isroutine)
        if not name.startswith("_") and method.__module__.startswith("stattrees")
    }


def described(functions, prefix=""):
    return [(call(prefix + name, function), purpose(function)) for name, function in functions]


def estimator_methods(estimators):
    owners = defaultdict(list)
    for estimator in estimators:
        for name, method in methods(estimator).items():
            owners[call(name, method), purpose(method)].append(estimator.__name__)
    names = [estimator.__name__ for estimator in estimators]
    trees = [estimator.__name__ for estimator in estimators if hasattr(estimator, "nodes")]
    for (method, text), own in sorted(owners.items()):
        others = [name for name in names if name not in own]
        who = ", ".join(own) if len(own) <= len(others) else "all but " + ", ".join(others)
        yield method, "all" if own == names else "single trees" if own == trees else who, text


def option(action):
    value = action.metavar or action.dest.upper()
    if action.choices:
        value = "{" + ",".join(action.choices) + "}"
    shapes = {0: "", "?": f"[{value}]", "+": f"{value} ..."}
    words = [*action.option_strings[-1:], shapes.get(action.nargs, value)]
    return f"`{' '.join(words).strip()}`", (action.help or "").replace("%%", "%")


def commands():
    parser = cli_options.parser()
    (group,) = (own for own in parser._actions if isinstance(own, argparse._SubParsersAction))
    fit = [option(action) for action in group.choices["fit"]._actions]
    for summary in group._choices_actions:
        name, text = summary.dest, f"{summary.help.capitalize()}."
        rows = [option(own) for own in group.choices[name]._actions if own.dest != "help"]
        if name == "compare":
            rows = [row for row in rows if row not in fit]
            text += " It takes the options of `fit` for the data and the model, and these."
        yield table(f"## `stattrees {name}`\n\n{text}", ["argument", "meaning"], rows)


def reference():
    public = [(name, getattr(st, name)) for name in sorted(st.__all__)]
    estimators = [own for _, own in public if inspect.isclass(own) and issubclass(own, Model)]
    functions = [(name, own) for name, own in public if inspect.isfunction(own) or own is st.Split]
    metrics = [
        (name, own)
        for name, own in inspect.getmembers(st.metrics, inspect.isfunction)
        if own.__module__ == st.metrics.__name__ and not name.startswith("_")
    ]
    columns = ["call", "purpose"]
    errors = [(f"`st.{own.__name__}`", purpose(own)) for own in (st.InputError, st.DataWarning)]
    parts = [
        INTRODUCTION,
        table("## Functions", columns, [*described(functions, "st."), *errors]),
        table("## Methods of a study", columns, described(methods(st.Analysis).items())),
        table("## Estimators", columns, described((own.__name__, own) for own in estimators)),
        table("## Methods of estimators", ["call", "of", "purpose"], estimator_methods(estimators)),
        table("## Metrics", columns, described(metrics, "st.metrics.")),
        *commands(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
