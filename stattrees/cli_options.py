"""The commands and options that `stattrees` takes."""

import argparse
import re
from typing import Any, NoReturn

import stattrees
from stattrees.analysis.choice import MODELS
from stattrees.estimators.impurity import MISSING

DIALECTS = ("sqlite", "postgresql", "duckdb")
SCALES = ("nominal", "ordinal", "continuous")

_TIMES: dict[str, Any] = {"nargs": "+", "type": float, "metavar": "T"}
_WORDS = "target|time|event|competing|entry|treatment|predictors|exclude|strata|cluster|sheet|force"
_PARAMETER = re.compile(
    rf"""(?<!\w)(?P<quoted>'[^']*'|"[^"]*")
    | (?<![\w/-]) (?: event_value | (?:freq|survey)_weight | \w+_alpha | alpha_\w+ | random_state
        | (?:max|min)_(?:depth|features|samples\w*) | n_(?:bins|estimators|jobs|folds|repeats) )\b
    # Other names are everyday words, except where a message points to one.
    | (?<=\bin[ ]) (?:{_WORDS}) (?=[.,)]|[ ](?:and|or)[ ])
    | (?<=[ ]) (?: censored(?=[ ]or[ ]competing) | competing(?=,[ ]or[ ]set) )
    | ^(?:alpha|times|control|test|effect|criterion|competing) (?=[ ](?:is|applies)[ ])""",
    re.VERBOSE,
)


def with_option_names(message: str) -> str:
    """Write parameters as the command line does. Quoted text is the user's, and stays."""
    return _PARAMETER.sub(lambda m: m["quoted"] or "--" + m[0].replace("_", "-"), message)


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


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="stattrees", description=stattrees.__doc__)
    top.add_argument("--version", action="version", version=stattrees.__version__)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _add_fit(commands)
    _add_compare(commands)
    _add_score(commands)
    _add_export(commands)
    return top


def _add_fit(commands: Any) -> None:
    fit = _add_study_command(commands, "fit", "grow a tree or a forest and print it")
    add = fit.add_argument_group("output").add_argument
    add("--times", **_TIMES, help="show survival, or score a forest, at these times")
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


def _add_compare(commands: Any) -> None:
    purpose = "cross-validate the model and its rivals on the same folds"
    compare = _add_study_command(commands, "compare", purpose)
    add = compare.add_argument_group("comparison").add_argument
    add("--models", nargs="+", choices=MODELS, help="the rivals; default: the trees and a forest")
    add("--n-folds", type=int, metavar="N", help="parts into which the cases are divided (10)")
    add("--n-repeats", type=int, metavar="N", help="divisions into folds (1)")
    add("--times", **_TIMES, help="score survival at these times")


def _add_score(commands: Any) -> None:
    score = commands.add_parser("score", help="add a saved model's predictions to a table")
    score.add_argument("model", metavar="MODEL", help="a file written by fit --save")
    _add_file(score)
    add = score.add_argument
    add("--output", metavar="FILE", help=".csv, .tsv, .xlsx or .parquet; default: print")
    add("--times", **_TIMES, default=(), help="add survival at these times")


def _add_export(commands: Any) -> None:
    add = commands.add_parser("export", help="print a saved tree as scoring code").add_argument
    add("model", metavar="MODEL", help="a file written by fit --save")
    languages = (*DIALECTS, "sas", "spss", "python", "dot")
    add("language", choices=languages, help="a dialect of SQL, another language, or Graphviz's dot")
    add("--table", metavar="NAME", default="data", help="the table that SQL reads (data)")


def _add_study_command(commands: Any, name: str, purpose: str) -> argparse.ArgumentParser:
    command = commands.add_parser(
        name,
        help=purpose,
        usage="%(prog)s FILE (--target COLUMN | --time COLUMN --event COLUMN) [options]",
        argument_default=argparse.SUPPRESS,
    )
    _add_file(command)
    _add_roles(command)
    _add_settings(command)
    return command


def _add_file(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("data", metavar="FILE", help="the table: text, Excel, Parquet, SPSS, Stata or SAS")
    add("--sheet", metavar="NAME", help="a workbook's sheet; default: the first with a table")


def _add_roles(command: argparse.ArgumentParser) -> None:
    one: dict[str, Any] = {"metavar": "COLUMN"}
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add = command.add_argument_group("outcome").add_argument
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
    add = command.add_argument_group("columns").add_argument
    add("--predictors", **one, **many, help="use only these, without screening them")
    add("--exclude", **one, **many, help="leave these out")
    for scale in SCALES:
        add(f"--{scale}", **one, **many, help=f"treat these as {scale}; may name the target")
    add(
        "--order",
        nargs="+",
        action="append",
        metavar=("COLUMN", "LEVEL"),
        help="treat a column as ordinal, with these levels from lowest to highest; repeatable",
    )
    add("--freq-weight", **one, help="the number of cases that each row stands for")
    add = command.add_argument_group("survey design").add_argument
    add("--survey-weight", **one, help="sampling weights, on any scale")
    add("--strata", **one, help="the stratum of each row")
    add("--cluster", **one, help="its primary sampling unit; codes may repeat across strata")


def _add_settings(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    add("--model", choices=MODELS, help="default: tree, the significance tree for the outcome")
    splits = ("multiway", "exhaustive", "binary")
    add("--split", choices=splits, help="how groups are searched for (multiway)")
    add("--adjust", choices=("family", "kass", "none"), help="adjustment of p-values (family)")
    add(
        "--test",
        help="pearson or likelihood_ratio for classes; robust or f for numbers; gray or "
        "logrank for competing risks",
    )
    add("--alpha", type=float, metavar="P", help="level for splitting (0.05)")
    add("--alpha-merge", type=float, metavar="P", help="level for merging (0.01)")
    add("--alpha-resplit", type=float, metavar="P", help="level for splitting a merged group")
    add("--max-depth", type=int, metavar="N", help="most splits from the root to a leaf (no limit)")
    add(
        "--min-samples-split",
        type=_cases,
        metavar="N",
        help="smallest node to split (30; treatment trees 100)",
    )
    add(
        "--min-samples-leaf",
        type=_cases,
        metavar="N",
        help="smallest branch (15; treatment trees 50)",
    )
    add("--n-bins", type=int, metavar="N", help="bins of a continuous predictor (10)")
    add("--force", metavar="COLUMN", help="make the first split on this predictor")
    add("--symmetric", action="store_true", help="let each level share one predictor")
    add = command.add_argument_group(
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
    add = command.add_argument_group(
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
    add("--random-state", type=int, metavar="N", help="seed (0)")
