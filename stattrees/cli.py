"""The `stattrees` command."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import stattrees
from stattrees.analysis.scored import scored_file
from stattrees.cli_options import DIALECTS, SCALES, parser, with_option_names
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.columns import plain
from stattrees.inputs.errors import InputError
from stattrees.output.comparison_text import comparison_text
from stattrees.output.gains_text import gains_text
from stattrees.output.report import report_ending
from stattrees.output.writing import table_ending, write_table


def _analyze(options: dict[str, Any]) -> stattrees.Analysis:
    if {"target", "time", "event"} & set(options) not in ({"target"}, {"time", "event"}):
        raise InputError("Name the outcome: either --target, or both --time and --event.")
    scales: dict[str, Any] = {}
    for scale in SCALES:
        for column in options.pop(scale, ()):
            if scales.setdefault(column, scale) != scale:
                raise InputError(f"{column!r} is both {scales[column]} and {scale}. Choose one.")
    for column, *levels in options.pop("order", ()):
        if scales.get(column, "ordinal") != "ordinal":
            raise InputError(f"{column!r} is both {scales[column]} and in --order. Choose one.")
        scales[column] = levels
    if scales:
        options["scales"] = scales
    return stattrees.analyze(**options)


def _fit(options: dict[str, Any]) -> None:
    times = options.pop("times", ())
    wants_gains, cls = "gains" in options, options.pop("gains", None)
    wants_interactions = options.pop("interactions", False)
    wants_validation = options.pop("validate", False)
    files = {action: options.pop(action, None) for action in ("save", "plot", "report")}
    _refuse_to_overwrite([options["data"]], list(files.values()))
    if files["report"] is not None:
        report_ending(files["report"])
    study = _analyze(options)
    parts = [study.summary(times)]
    if wants_gains:
        gains = study.gains(cls, by="leaf" if isinstance(study.model, SingleTree) else "percentile")
        if cls is None and "response" in gains:
            cls = str(plain(study.model.classes_[1]))
        parts.append(gains_text(gains, study.risk(), cls))
    if wants_interactions:
        parts.append(str(study.interactions()))
    if wants_validation:
        parts.append(repr(study.validate(times=times or None)))
    for action, path in files.items():
        if path is not None:
            getattr(study, action)(path, **({"times": times} if action == "report" else {}))
    print("\n\n".join(parts), flush=True)


def _compare(options: dict[str, Any]) -> None:
    names = ("models", "n_folds", "n_repeats", "times", "random_state")
    settings = {name: options.pop(name) for name in names if name in options}
    if "random_state" in settings and options.get("model") == "forest":
        options["random_state"] = settings["random_state"]
    study = _analyze(options)
    print(comparison_text(study.compare(**settings), study.notices), flush=True)


def _score(options: dict[str, Any]) -> None:
    _refuse_to_overwrite([options["model"], options["data"]], [options["output"]])
    for_text = options["output"] is None or table_ending(options["output"]) in (".csv", ".tsv")
    model = stattrees.load(options["model"])
    table, notices = scored_file(
        model, options["data"], options["times"], options["sheet"], for_text
    )
    write_table(table, options["output"])
    for notice in notices:
        print(f"stattrees: {notice}", file=sys.stderr)


def _export(options: dict[str, Any]) -> None:
    model, language = stattrees.load(options["model"]), options["language"]
    if not isinstance(model, SingleTree):
        raise InputError(f"Only a single tree can be exported, not a {type(model).__name__}.")
    is_sql = language in DIALECTS
    print(
        model.to_sql(language, options["table"]) if is_sql else getattr(model, f"to_{language}")()
    )


_COMMANDS = {"fit": _fit, "compare": _compare, "score": _score, "export": _export}


def _refuse_to_overwrite(inputs: list[str], outputs: list[str | None]) -> None:
    taken = [Path(name).expanduser().resolve() for name in inputs]
    for name in filter(None, outputs):
        if (path := Path(name).expanduser().resolve()) in taken:
            raise InputError(
                f"Writing '{name}' would overwrite a file in use. Choose another name."
            )
        if not path.parent.is_dir():
            raise InputError(f"'{name}' cannot be written, since its folder does not exist.")
        taken.append(path)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    options = vars(parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the console
    try:
        _COMMANDS[options.pop("command")](options)
    except InputError as error:
        print(f"stattrees: {with_option_names(str(error))}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # nothing left to flush
    except KeyboardInterrupt:
        return 130
    return 0
