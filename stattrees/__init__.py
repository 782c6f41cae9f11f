"""Decision trees grown by significance tests."""

from stattrees import metrics
from stattrees.analysis.fitting import analyze
from stattrees.analysis.study import Analysis
from stattrees.estimators.aid import AIDRegressor, THAIDClassifier
from stattrees.estimators.boosting import BoostedClassifier, BoostedRegressor
from stattrees.estimators.c45 import C45Classifier
from stattrees.estimators.cart import CARTClassifier, CARTRegressor, CARTSurvivalTree
from stattrees.estimators.forest_types import (
    ForestClassifier,
    ForestRegressor,
    RandomSurvivalForest,
)
from stattrees.estimators.rule_sets import RuleSetClassifier
from stattrees.estimators.significance import CHAIDClassifier, CHAIDRegressor, SurvivalTree
from stattrees.estimators.treatment import TreatmentTree
from stattrees.inputs.errors import DataWarning, InputError
from stattrees.inputs.files import read
from stattrees.inputs.follow_up import surv
from stattrees.inputs.forcing import Split
from stattrees.output.storage import load

__version__ = "0.1.0"
__all__ = [
    "AIDRegressor",
    "Analysis",
    "BoostedClassifier",
    "BoostedRegressor",
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "CARTSurvivalTree",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "DataWarning",
    "ForestClassifier",
    "ForestRegressor",
    "InputError",
    "RandomSurvivalForest",
    "RuleSetClassifier",
    "Split",
    "SurvivalTree",
    "THAIDClassifier",
    "TreatmentTree",
    "analyze",
    "metrics",
    "load",
    "read",
    "surv",
]
