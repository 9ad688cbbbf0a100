"""Heat maps, and measures of whether they can be believed."""

from gapsight.explain.fidelity import Deletion, FidelityDetails, Insertion
from gapsight.explain.foreign import Captum
from gapsight.explain.gradcam import GradCAM
from gapsight.explain.gradients import GradientInput, IntegratedGradients, Saliency, SmoothGrad
from gapsight.explain.lime import Lime
from gapsight.explain.metric import InconclusiveWarning, Scores
from gapsight.explain.occlusion import Occlusion
from gapsight.explain.sanity import WeightRandomisation
from gapsight.explain.stability import AverageStability, MaxSensitivity, StabilityDetails

__all__ = [
    "AverageStability",
    "Captum",
    "Deletion",
    "FidelityDetails",
    "GradCAM",
    "GradientInput",
    "InconclusiveWarning",
    "Insertion",
    "IntegratedGradients",
    "Lime",
    "MaxSensitivity",
    "Occlusion",
    "Saliency",
    "Scores",
    "SmoothGrad",
    "StabilityDetails",
    "WeightRandomisation",
]
