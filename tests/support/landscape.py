"""A search problem made of a plain function, with no images and no model."""

import torch

from gapsight.core.claim import Assessment, Claim
from gapsight.core.problem import Problem


class Landscape:
    """`loss(rows, points)` is also the margin, so a point is broken where it is negative."""

    repeatable = False  # Every call is listed in `seen`.

    def __init__(self, space, loss, seeds=(1, 2, 3), batch_size=64):
        self.loss, self.seeds, self.batch_size = loss, seeds, batch_size
        self.claims = [Claim("holds", torch.zeros(())) for _ in seeds]
        self.spaces = [space] * len(seeds)
        self.bounds = space.bounds(len(seeds), torch.device("cpu"))
        self.seen = []

    def __call__(self, rows, points):
        self.seen += zip(rows.tolist(), points.detach().clone(), strict=True)
        loss = self.loss(rows, points)
        return Assessment(loss.detach(), loss, loss.detach())

    def searched(self, search):
        problem = Problem(self, search.steps, search.until)
        search.run(problem)
        return problem
