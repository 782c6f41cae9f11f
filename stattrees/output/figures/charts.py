"""Every chart but the tree. Each returns a figure, and draws what `analysis` computed."""

from stattrees.output.figures.leaf_curves import curves
from stattrees.output.figures.performance import calibration, error, gains
from stattrees.output.figures.predictor_charts import importance, partial_dependence

__all__ = ["calibration", "curves", "error", "gains", "importance", "partial_dependence"]
