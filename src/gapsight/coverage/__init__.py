"""Neuron coverage: how much of a network a set of inputs exercises."""

from gapsight.coverage.activations import Activations
from gapsight.coverage.criteria import KMNC, NBC, NC, SNAC, TKNC, TKNP, Criterion
from gapsight.coverage.layout import Layout
from gapsight.coverage.neurons import DeepGauge, Named, Neurons, Weighted
from gapsight.coverage.profile import Profile
from gapsight.coverage.recorder import Recorder
from gapsight.coverage.state import CoverageState, Covered
from gapsight.coverage.surprise import DSA, LSA, MDSA

__all__ = [
    "DSA",
    "KMNC",
    "LSA",
    "MDSA",
    "NBC",
    "NC",
    "SNAC",
    "TKNC",
    "TKNP",
    "Activations",
    "CoverageState",
    "Covered",
    "Criterion",
    "DeepGauge",
    "Layout",
    "Named",
    "Neurons",
    "Profile",
    "Recorder",
    "Weighted",
]
