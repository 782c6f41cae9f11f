"""Every chart but the tree. Each returns a figure, and draws what `analysis` computed."""

from stattrees.output.figures.decision_boundary import boundary
from stattrees.output.figures.effect_charts import effects, interaction_strength, interactions
from stattrees.output.figures.leaf_curves import curves
from stattrees.output.figures.performance import calibration, error, gains
from stattrees.output.figures.predictor_charts import importance, partial_dependence
from stattrees.output.figures.resampling_charts import comparison, stability

__all__ = [
    "boundary",
    "calibration",
    "comparison",
    "curves",
    "effects",
    "error",
    "gains",
    "importance",
    "interaction_strength",
    "interactions",
    "partial_dependence",
    "stability",
]
