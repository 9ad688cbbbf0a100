"""Explainers made of the score's gradient with respect to the input."""

from typing import Any

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.explain.arrays import Layout, pairs, whole_number
from gapsight.explain.base import Explainer, Question, Reducer


class Saliency(Explainer):
    """The size of the gradient (Simonyan et al., 2013)."""

    def __init__(
        self,
        model: Any,
        *,
        batch_size: int | None = 64,
        reducer: Reducer = "max",
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, batch_size, layout, reducer)

    def attribute(self, question: Question) -> Tensor:
        return question.gradients(question.inputs).abs()


class GradientInput(Explainer):
    """The gradient times the input (Shrikumar et al., 2016)."""

    def __init__(
        self,
        model: Any,
        *,
        batch_size: int | None = 64,
        reducer: Reducer = "mean",
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, batch_size, layout, reducer)

    def attribute(self, question: Question) -> Tensor:
        return question.gradients(question.inputs) * question.inputs


class IntegratedGradients(Explainer):
    """The gradient's trapezoid mean along the line from a baseline (Sundararajan et al., 2017)."""

    def __init__(
        self,
        model: Any,
        *,
        steps: int = 50,
        baseline_value: float = 0.0,
        batch_size: int | None = 64,
        reducer: Reducer = "mean",
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, batch_size, layout, reducer)
        self.steps, self.baseline_value = whole_number(steps, "steps", 2), baseline_value

    def attribute(self, question: Question) -> Tensor:
        way = question.inputs - self.baseline_value
        along = torch.linspace(0, 1, self.steps).to(way).view(-1, *[1] * (way.ndim - 1))
        shares = torch.full_like(along, 1 / (self.steps - 1))
        shares[[0, -1]] /= 2
        mean = torch.zeros_like(way)
        for rows, steps in pairs(len(way), self.steps, self.batch_size):
            gradients = question.gradients(self.baseline_value + along[steps] * way[rows], rows)
            mean.index_add_(0, rows.to(way.device), gradients * shares[steps])
        return way * mean


class SmoothGrad(Explainer):
    """The mean gradient under Gaussian noise of deviation `noise` (Smilkov et al., 2017)."""

    random = True

    def __init__(
        self,
        model: Any,
        *,
        nb_samples: int = 50,
        noise: float = 0.2,
        seed: int | None = None,
        batch_size: int | None = 64,
        reducer: Reducer = "mean",
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, batch_size, layout, reducer, seed)
        if not noise >= 0:
            raise InputError(f"`noise` is {noise}. Make it 0 or more.")
        self.nb_samples, self.noise = whole_number(nb_samples, "nb_samples"), noise

    def attribute(self, question: Question) -> Tensor:
        inputs, draws = question.inputs, [self.draws(key) for key in question.keys]
        total = torch.zeros_like(inputs)
        for rows, _ in pairs(len(inputs), self.nb_samples, self.batch_size):
            noise = [torch.randn(inputs.shape[1:], generator=draws[row]) for row in rows.tolist()]
            noisy = inputs[rows] + self.noise * torch.stack(noise).to(inputs)
            total.index_add_(0, rows.to(inputs.device), question.gradients(noisy, rows))
        return total / self.nb_samples
