"""What each explainer makes of one photo, with a suite's defaults."""

import torch
import torch.nn.functional as F

from explainers.truth import SharedBody
from gapsight import explain
from gapsight.checks.stability.methods import Method
from gapsight.checks.stability.settings import Neighbourhood
from gapsight.checks.stability.view import Subject
from gapsight.core.sample import Sample
from gapsight.core.streams import stream
from gapsight.explain.distances import is_blank
from gapsight.explain.faithfulness import HiddenParts
from gapsight.explain.foreign import as_explainer

EXPLAINERS = {
    "saliency": 4,
    "gradient_input": 4,
    "integrated_gradients": 1,
    "smoothgrad": 1,
    "gradcam": 4,
    "occlusion": 1,
    "lime": 1,
    "captum:KernelShap": 1,
    "captum:DeepLift": 4,
    "captum:GuidedBackprop": 4,
    "captum:GuidedGradCam": 4,
}
"""With the number of neighbours: fewer where a map takes many passes."""
CONTROLS = "smooth noise", "central blob", "edges"
"""Maps that never ask the model."""

_BATCH, _PASSES, _STEPS = 16, 24, 8


def control(name, seed):
    def draw(images, targets):
        size = images.shape[2:]
        if name == "smooth noise":
            coarse = torch.rand(1, 1, 4, 4, generator=stream(name, seed))
            return F.interpolate(coarse, size, mode="bicubic").expand(len(images), -1, -1, -1)
        if name == "central blob":
            y, x = (torch.linspace(-1, 1, side) for side in size)
            return torch.exp(-2 * (y[:, None] ** 2 + x**2)).expand(len(images), 1, -1, -1)
        return torch.hypot(*torch.gradient(images.mean(1, keepdim=True), dim=(2, 3)))

    return as_explainer(draw)


def explainers_of(model, size):
    return {name: Method.parse(name).build(model, size, _BATCH) for name in EXPLAINERS}


def measure(photo, pair, built, seed, *, scored):
    """A row for each explainer. Each model's own answer is explained, as a check does.

    Stability and fidelity take most of the time, and are measured only if `scored`.
    """
    sample = Sample("photo", photo.image[0], "photo")
    planted, twin = (Subject.of(pair[role], sample) for role in ("planted", "twin"))
    given = planted.model, planted.image, planted.target
    hidden = HiddenParts.of(
        planted.model, planted.image, planted.answer_number, _PASSES, seed, _BATCH
    )
    for name in (*EXPLAINERS, *CONTROLS):
        ours, twins = (built[role].get(name) or control(name, seed) for role in ("planted", "twin"))
        heat, other = planted.map_by(ours, seed), twin.map_by(twins, seed)
        row = {"explainer": name, "chance": float(photo.near.float().mean())}
        for prefix, one in (("", heat), ("twin_", other)):
            row[f"{prefix}points"] = not is_blank(one).all() and photo.is_pointed_at(one[0, 0])
            row[f"{prefix}share"] = photo.share_of(one[0, 0])
        row["beats"] = hidden.faithfulness(heat)
        if scored and not is_blank(heat).all():
            near = Neighbourhood(nb_samples=EXPLAINERS.get(name, 4), same_prediction=False)
            row["stability"] = near.metric(*given, _BATCH, seed).scores(ours, heat).score
            insertion, deletion = (
                metric(*given, _BATCH, steps=_STEPS, activation="softmax").details(heat).score
                for metric in (explain.Insertion, explain.Deletion)
            )
            row["fidelity"] = insertion - deletion
        yield row
    SharedBody.known.clear()
