"""The one loop that predicts, screens, searches, verifies and gathers evidence. Private."""

# ruff: noqa: F401
from gapsight.engine.cache import PredictionCache
from gapsight.engine.cases import Case, Picture, group_by
from gapsight.engine.cost import cost_of, evidence_passes
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.evidence import are_borderline
from gapsight.engine.grading import (
    WEAKEST_FIRST,
    Controls,
    EvidenceField,
    Grade,
    is_failing,
    reaches,
)
from gapsight.engine.guidance import Guide
from gapsight.engine.health import answers_at_random, can_fail, margin_noise
from gapsight.engine.images import ImageWriter
from gapsight.engine.loop import Logits, Loop, MetamorphicTest
from gapsight.engine.plan import Plan, worst_points
from gapsight.engine.prediction import Oracle, predict
from gapsight.engine.records import (
    Control,
    Examination,
    Motion,
    Outcome,
    Reach,
    ScoreMap,
    Smallest,
    Step,
    Verdict,
)
from gapsight.engine.screening import NOT_FINITE, Screened
from gapsight.engine.trajectory import broken_share
