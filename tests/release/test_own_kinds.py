"""A user's own kinds, written with public names alone."""

import re

import pytest
import torch
import yaml

import gapsight as gs
from gapsight.changes import Change, Scene
from gapsight.checks import Check
from gapsight.coverage import Criterion
from gapsight.expectations import Answer, Assessment, Claim, Expectation, NothingToFollow
from gapsight.regions import MissingRegion, Region
from gapsight.results import CheckResult
from gapsight.search import Search
from support.small import StrongestChannel, flat_images, noise_images, samples_of, small_cnn
from support.surface import ROOT


class BrightLeft(Region):
    def mask(self, sample):
        if sample.image.max() < 0.2:
            raise MissingRegion("It is too dark.")
        mask = torch.zeros(sample.size)
        mask[:, :14] = 1
        return mask


class StaysRed(Expectation):
    def claims(self, model, unchanged):
        if unchanged.output.argmax() != 0:
            raise NothingToFollow("It is not red.")
        return [Claim("stays red", unchanged.output)]

    def assess(self, outputs, claims, motion):
        lead = outputs[:, 0] - outputs[:, 1:].amax(1)
        return Assessment(margin=lead, loss=lead, score=lead)

    def answer(self, model, sample, output, claim):
        return Answer(text=model.labels.names[output.argmax()])


class Darts(Search):
    def run(self, problem):
        while len(rows := problem.active()):
            problem.evaluate(rows, problem.draw(rows))


class Enough(Check):
    least: int

    def prepare(self, context):
        pass

    def run(self, context):
        status = "passed" if len(context.data) >= self.least else "failed"
        return CheckResult(name=self.name, kind="enough", status=status, summary="Counted.")


class Always(Criterion):
    def rule(self, profile):
        return lambda activations: 0 * activations.values.astype(int)


def test_a_region_an_expectation_and_a_search(tmp_path):
    images = torch.cat([flat_images(rgb, 1) for rgb in ((1, 0, 0), (0, 1, 0), (0.1, 0, 0))])
    check = gs.Invariance(
        name="own", change="hue", region=BrightLeft(), expect=StaysRed(), search=Darts(steps=9)
    )
    model = gs.load_model(StrongestChannel(), labels=["red", "green", "blue"])
    gs.run(gs.Suite(model=model, data=gs.load_data(images), checks=[check]), tmp_path)
    red, green, dark = gs.Results.load(tmp_path)["own"].findings
    assert (red.verdict, red.queries, red.before.answer.text) == ("gap", 9, "red")
    assert (green.verdict, green.reason) == ("already_wrong", "It is not red.")
    assert (dark.verdict, dark.reason) == ("inconclusive", "It is too dark.")


def test_a_check_and_a_criterion(tmp_path):
    checks = [Enough(name="size", least=5), gs.Coverage(name="all", criteria=[Always()])]
    gs.run(gs.Suite(model=small_cnn(), data=gs.load_data(noise_images(4)), checks=checks), tmp_path)
    results = gs.Results.load(tmp_path)
    assert (results["size"].status, results["all"].scores[0].value) == ("failed", 1)


@pytest.fixture
def vignette(monkeypatch):
    """The change that CONTRIBUTING.md works through."""
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text("utf-8"))
    monkeypatch.setattr(Change, "members", dict(Change.members))
    exec(code, {"__name__": "gapsight.changes.vignette"})
    return Change.parse({"kind": "vignette", "darkness": "40%"})


@pytest.mark.parametrize("channels", [1, 3])
def test_the_guides_change_keeps_the_contract(vignette, channels):
    images, region = noise_images(3, channels=channels), torch.ones(12, 18).tril(4)
    scene = Scene.of(samples_of(images), [1, 2, 3], [region] * 3)
    space = vignette.space(scene)
    bounds = space.bounds(3, images.device)
    assert torch.equal(vignette.apply(scene, space.unpack(bounds.unchanged)).images, images)

    points = bounds.at(torch.arange(3), torch.tensor([[0.3], [0.6], [1.0]])).requires_grad_()
    changed = vignette.apply(scene, space.unpack(points)).images
    assert torch.equal(changed, (changed * 255).round().clamp(0, 255) / 255)
    assert torch.equal(changed[..., region == 0], images[..., region == 0])
    torch.testing.assert_close(changed[2, :, 0, 0], 0.6 * images[2, :, 0, 0], atol=1 / 255, rtol=0)
    assert (torch.autograd.grad(changed.sum(), points)[0] < 0).all()
    alone = vignette.apply(scene.take([1]), space.unpack(points[1:2])).images
    assert torch.equal(alone[0], changed[1])

    assert Change.parse(yaml.safe_load(yaml.safe_dump(vignette.stated()))) == vignette
    assert vignette.describe({"darkness": torch.tensor(0.25)}) == "corners 25% darker"
