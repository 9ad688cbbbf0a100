"""Whether a model's answers mean enough for a pass to mean anything."""

from collections import Counter

import torch
from scipy import stats

from gapsight.checks.shortcuts.groups import Groups
from gapsight.checks.shortcuts.predictor import Predictor

_PHOTOS, _REPEATED = 120, 4
_CHANCE = 0.01
_CHECK = "Check its weights, its preprocessing and the order of its classes."


def health_problem(predictor: Predictor, groups: Groups) -> str | None:
    """Why nothing can be ruled out. No cue moves a constant model, or shows through noise."""
    logits = predictor.unchanged(groups.held_out(_PHOTOS))
    if len(logits) < 2:
        return None
    scores = torch.stack(list(logits.values())).log_softmax(1)
    spread = float(scores.std(0).mean())
    if spread < 1e-5:
        return f"the model gives the same scores for all {len(scores)} photos. {_CHECK}"
    again = predictor.repeated(list(logits)[:_REPEATED]).log_softmax(1)
    if float((again - scores[: len(again)]).abs().mean()) > spread / 4:
        return "the model gives other scores each time for the same photo. Put it in eval mode."
    pairs = [(own, int(logits[row].argmax())) for row in logits if (own := groups.class_of(row))]
    classes, answers = Counter(own for own, _ in pairs), Counter(answer for _, answer in pairs)
    if len(classes) < 2:
        return None
    right = sum(answer in own.indices for own, answer in pairs)
    # As often as these very answers would be right if they were dealt out blindly.
    blind = sum(count * answers[k] for own, count in classes.items() for k in own.indices)
    if stats.binom.sf(right - 1, len(pairs), blind / len(pairs) ** 2) <= _CHANCE:
        return None
    return f"the model is right on {right} of {len(pairs)} photos, which may be chance. {_CHECK}"
