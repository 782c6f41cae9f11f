"""The `stattrees` command."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import stattrees
from stattrees.analysis.choice import MODELS
from stattrees.analysis.scored import scored_file
from stattrees.estimators.base import SingleTree
from stattrees.estimators.impurity import MISSING
from stattrees.inputs.columns import plain
from stattrees.inputs.errors import InputError
from stattrees.output.comparison_text import comparison_text
from stattrees.output.gains_text import gains_text
from stattrees.output.report import report_ending
from stattrees.output.writing import write_table

_DIALECTS = ("sqlite", "postgresql", "duckdb")
SCALES = ("nominal", "ordinal", "continuous")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee '{self.prog} --help'.\n")


def _cases(text: str) -> float:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def _max_features(text: str) -> float | str:
    """The name of a rule is left for the forest to check."""
    try:
        return 1.0 if text == "all" else _cases(text)
    except argparse.ArgumentTypeError:
        return text


def _with_option_names(message: str) -> str:
    """Write parameters as the command line does. Quoted text is the user's, and stays."""
    names = (
        r"event_value|(?:freq|survey)_weight|max_depth|min_samples_(?:split|leaf)|n_bins|alpha_\w+"
    )
    names += r"|n_estimators|max_features|max_samples|n_jobs|random_state"
    names += r"|ccp_alpha|n_folds|n_repeats"
    return re.sub(
        rf"""(?<!\w)('[^']*'|"[^"]*")|(?<![\w/])({names})\b""",
        lambda found: found[1] or "--" + found[2].replace("_", "-"),
        message,
    )


def _add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="FILE", help="the table")
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook; default: the first")
    one: dict[str, Any] = {"metavar": "COLUMN"}
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add = parser.add_argument_group("outcome").add_argument
    add("--target", **one, help="a class or numeric outcome")
    add("--time", **one, help="follow-up time of a survival outcome")
    add("--event", **one, help="status at that time")
    add("--event-value", **many, metavar="CODE", help="codes that mean an event, unless 0/1")
    add("--censored", **many, metavar="CODE", help="codes that mean censored, if there are 3+")
    add("--competing", **many, metavar="CODE", help="codes that mean a competing event")
    add("--entry", **one, help="time of entry into the study, if that was delayed")
    add("--treatment", **one, help="find groups in which this treatment's effect differs")
    add("--control", metavar="ARM", help="the treatment's reference arm")
    add("--effect", help="the effect's scale, such as odds_ratio or risk_difference")
    add = parser.add_argument_group("columns").add_argument
    add("--predictors", **one, **many, help="use only these, without screening them")
    add("--exclude", **one, **many, help="leave these out")
    for scale in SCALES:
        add(f"--{scale}", **one, **many, help=f"treat these as {scale}; may name the target")
    add("--freq-weight", **one, help="the number of cases that each row stands for")
    add = parser.add_argument_group("survey design").add_argument
    add("--survey-weight", **one, help="sampling weights, on any scale")
    add("--strata", **one, help="the stratum of each row")
    add("--cluster", **one, help="its primary sampling unit; codes may repeat across strata")


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", choices=MODELS, help="default: tree, the significance tree for the outcome")
    add("--split", choices=("multiway", "exhaustive", "binary"), help="default: multiway")
    add("--adjust", choices=("family", "kass", "none"), help="default: family")
    add("--test", help="pearson or likelihood_ratio for classes; robust or f for numbers")
    add("--alpha", type=float, metavar="P", help="level for splitting (default 0.05)")
    add("--alpha-merge", type=float, metavar="P", help="level for merging (default 0.01)")
    add("--alpha-resplit", type=float, metavar="P", help="level for splitting a merged group")
    add("--max-depth", type=int, metavar="N")
    add("--min-samples-split", type=_cases, metavar="N", help="smallest node to split (30)")
    add("--min-samples-leaf", type=_cases, metavar="N", help="smallest branch (15)")
    add("--n-bins", type=int, metavar="N", help="bins of a continuous predictor (10)")
    add("--force", metavar="COLUMN", help="make the first split on this predictor")
    add("--symmetric", action="store_true", help="let each level share one predictor")
    add = parser.add_argument_group(
        "impurity trees", "--max-depth and the --min-samples options apply too, with other defaults"
    ).add_argument
    add(
        "--criterion",
        metavar="NAME",
        help="for classes: gini, entropy, twoing or misclassification (cart); gain_ratio or "
        "entropy (c45); delta, theta or belson (aid)",
    )
    add("--ccp-alpha", type=float, metavar="COST", help="cost of a leaf; default: cross-validated")
    add("--missing", choices=MISSING, help="what becomes of missing predictors")
    add = parser.add_argument_group(
        "forest",
        "--alpha, --max-depth, --min-samples-leaf and --n-bins apply too, with other defaults",
    ).add_argument
    add("--n-estimators", type=int, metavar="N", help="number of trees")
    add(
        "--max-features",
        type=_max_features,
        metavar="N",
        help="tried per node: a number, a share, a rule such as sqrt, or all",
    )
    add("--max-samples", type=_cases, metavar="N", help="cases per tree, or a share")
    add("--cuts", choices=("best", "random", "auto"), help="where a predictor is cut")
    add("--n-jobs", type=int, metavar="N", help="threads; -1 takes all cores")
    add("--random-state", type=int, metavar="N", help="seed (default 0)")


def _add_study_command(commands: Any, name: str, purpose: str, run: Any) -> argparse.ArgumentParser:
    command = commands.add_parser(
        name,
        help=purpose,
        usage="%(prog)s FILE (--target COLUMN | --time COLUMN --event COLUMN) [options]",
        argument_default=argparse.SUPPRESS,
    )
    command.set_defaults(run=run)
    _add_data_options(command)
    _add_model_options(command)
    return command


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="stattrees", description=stattrees.__doc__)
    parser.add_argument("--version", action="version", version=stattrees.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    fit = _add_study_command(commands, "fit", "grow a tree or a forest and print it", _fit)
    add = fit.add_argument_group("output").add_argument
    add(
        "--times",
        nargs="+",
        type=float,
        metavar="T",
        help="show survival, or score a forest, at these times",
    )
    add(
        "--gains",
        nargs="?",
        const=None,
        metavar="CLASS",
        help="add the gains table and the risk; a numeric target takes no class",
    )
    add("--interactions", action="store_true", help="add the tree's interaction report")
    add("--validate", action="store_true", help="add a cross-validation of the whole procedure")
    add("--report", metavar="FILE", help="write a report, as .html or .xlsx")
    add("--plot", metavar="FILE", help="write the tree's figure, as .png, .svg or .pdf")
    add("--save", metavar="FILE", help="write the model, for the score and export commands")
    _add_compare(commands)
    _add_scoring(commands)
    return parser


def _add_scoring(commands: Any) -> None:
    score = commands.add_parser("score", help="add a saved model's predictions to a table")
    score.set_defaults(run=_score)
    score.add_argument("model", metavar="MODEL", help="a file written by fit --save")
    score.add_argument("data", metavar="FILE", help="the table")
    score.add_argument(
        "--output", metavar="FILE", help=".csv, .tsv, .xlsx or .parquet; default: print"
    )
    score.add_argument("--sheet", help="the sheet of a workbook")
    score.add_argument(
        "--times",
        nargs="+",
        type=float,
        default=(),
        metavar="T",
        help="add survival at these times",
    )
    export = commands.add_parser("export", help="print a saved tree as scoring code")
    export.set_defaults(run=_export)
    export.add_argument("model", metavar="MODEL", help="a file written by fit --save")
    export.add_argument("language", choices=(*_DIALECTS, "sas", "spss", "python", "dot"))
    export.add_argument("--table", default="data", help="the table that SQL reads")


def _add_compare(commands: Any) -> None:
    purpose = "cross-validate the model and its rivals on the same folds"
    compare = _add_study_command(commands, "compare", purpose, _compare)
    add = compare.add_argument_group("comparison").add_argument
    add("--models", nargs="+", choices=MODELS, help="the rivals; default: the trees and a forest")
    add("--n-folds", type=int, metavar="N", help="default: 10")
    add("--n-repeats", type=int, metavar="N", help="divisions into folds (1)")
    add("--times", nargs="+", type=float, metavar="T", help="score survival at these times")


def _analyze(options: dict[str, Any]) -> stattrees.Analysis:
    scales: dict[str, str] = {}
    for scale in SCALES:
        for column in options.pop(scale, ()):
            if scales.setdefault(column, scale) != scale:
                raise InputError(f"{column!r} is both {scales[column]} and {scale}. Choose one.")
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
    model = stattrees.load(options["model"])
    table, notices = scored_file(model, options["data"], options["times"], options["sheet"])
    write_table(table, options["output"])
    for notice in notices:
        print(f"stattrees: {notice}", file=sys.stderr)


def _export(options: dict[str, Any]) -> None:
    model, language = stattrees.load(options["model"]), options["language"]
    if not isinstance(model, SingleTree):
        raise InputError(f"Only a single tree can be exported, not a {type(model).__name__}.")
    is_sql = language in _DIALECTS
    print(
        model.to_sql(language, options["table"]) if is_sql else getattr(model, f"to_{language}")()
    )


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
    options = vars(_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the console
    try:
        options.pop("run")(options)
    except InputError as error:
        print(f"stattrees: {_with_option_names(str(error))}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # nothing left to flush
    except KeyboardInterrupt:
        return 130
    return 0
