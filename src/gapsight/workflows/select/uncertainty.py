"""How unsure a classifier is of each sample."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch

from gapsight.checks.base import Job, Workspace
from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.engine import predict
from gapsight.models import Model
from gapsight.workflows.select.ordering import deep_gini

_FILE = "uncertainty.json"


class Uncertainty(NamedTuple):
    sample: str
    gini: float
    answer: str
    wrong: bool | None
    """None without a label that the model knows."""


@dataclass(frozen=True)
class UncertaintyJob(Job):
    title: str = "DeepGini"

    batches_per_block = 4

    def fingerprint(self) -> str:
        return "uncertainty"

    def __call__(self, work: Workspace) -> None:
        model, samples = work.model, work.samples
        images, levels = [one.image for one in samples], [one.levels for one in samples]
        logits = torch.stack(predict(model, images, levels, work.batch_size))
        # An output that is no number is as uncertain as any can be.
        ginis = torch.from_numpy(deep_gini(logits.cpu().double().softmax(1).numpy())).nan_to_num(1)
        uncertainties = [
            Uncertainty(
                sample.id, gini, model.labels.names[answer], _is_wrong(model, sample, answer)
            )
            for sample, gini, answer in zip(
                samples, ginis.tolist(), logits.argmax(1).tolist(), strict=True
            )
        ]
        (work.folder / _FILE).write_text(json.dumps(uncertainties))

    def read(self, unit: Path) -> list[Uncertainty]:
        return [Uncertainty(*row) for row in json.loads((unit / _FILE).read_bytes())]


def _is_wrong(model: Model, sample: Sample, answer: int) -> bool | None:
    try:
        return None if sample.label is None else answer not in model.labels.find(sample.label)
    except InputError:
        return None
