"""Results made by hand, and a way to read the page that they give."""

import base64
import io
from html.parser import HTMLParser

from PIL import Image

from gapsight.checks.invariance.findings import Findings
from gapsight.checks.invariance.pass_rule import PassRule
from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.checks.shortcuts import results as shortcuts
from gapsight.core.answer import Answer, ClassScore
from gapsight.core.intervals import Rate
from gapsight.engine.records import Control, Evidence, Outcome, Scatter, ScoreMap, Smallest, Step
from gapsight.report.html import write_report
from gapsight.runner.results import DataFacts, ModelFacts, Results


def outcome(label, score, margin):
    top = (
        ClassScore(label=label, probability=max(score, 1 - score), expected=margin > 0),
        ClassScore(label="runner-up", probability=min(score, 1 - score), expected=margin < 0),
    )
    return Outcome(answer=Answer(text=label, label=label, top=top), score=score, margin=margin)


def finding(sample="car.jpg", verdict="gap", **fields):
    after = outcome("street sign", 0.125, -0.75) if verdict == "gap" else outcome("cab", 0.75, 0.5)
    defaults = {
        "change": {"kind": "hue", "degrees": 180},
        "words": "hue +140°",
        "before": outcome("minivan", 0.875, 0.75),
        "after": after,
        "steps": (Step(step=0, score=1), Step(step=1, score=0.5), Step(step=4, score=0)),
    }
    return Finding(sample=sample, verdict=verdict, **defaults | fields)


def graded(sample="car.jpg", grade="common", **fields):
    """A gap with every kind of evidence."""
    evidence = Evidence(
        unchanged=Scatter(broken=1, total=8, lowest=0.41, highest=0.93),
        draws=Rate.of(16, 64),
        survival=Scatter(broken=7, total=8, lowest=0.02, highest=0.56),
        control=Control(
            about_region=True,
            words="About this region.",
            area=1,
            image="control.png",
            region="elsewhere.png",
        ),
        smallest=Smallest(
            words="hue +61°", parameters={}, after=outcome("cab", 0.4, -0.2), image="smallest.png"
        ),
        score_map=ScoreMap(
            axes=("turn",),
            places=((-100,), (0,), (50,)),
            scores=(0.2, 1, 0.6),
            broken=(True, False, False),
            worst=(100,),
        ),
    )
    return finding(sample, **{"grade": grade, "evidence": evidence} | fields)


def tallied(*findings, fail_on="fragile", **fields):
    """A result whose status and rates follow from its findings."""
    return invariance(*findings, **PassRule(fail_on=fail_on).tally(Findings(findings)) | fields)


def invariance(*findings, **fields):
    defaults = {"name": "paint", "status": "failed", "summary": "The summary."}
    return InvarianceResult(findings=findings, **defaults | fields)


def effect(turned, control=0, total=20, **fields):
    net = (turned - control) / total
    defaults = {
        "turned": Rate.of(turned, total),
        "control_turned": Rate.of(control, total),
        "net": shortcuts.Estimate(value=net, low=net - 0.2, high=net + 0.1),
        "pull": shortcuts.Estimate(value=2.1, low=1.8, high=2.4),
        "control_pull": shortcuts.Estimate(value=0.1, low=-0.2, high=0.4),
        "p_value": 0.0002,
        "turned_p_value": 0.03,
        "control": "the same shapes cut from other photos",
    }
    return shortcuts.Effect(**defaults | fields)


def cue(name="Snow", verdict="shortcut", turned=8, **fields):
    """A part toward wolf, with every figure."""
    accuracies = {("wolf", True): (19, 20), ("wolf", False): (0, 0), ("husky", True): (1, 4)}
    defaults = {
        "id": f"part-wolf-{name.lower()}",
        "family": "part",
        "toward": "wolf",
        "sentence": f"The sentence of {name}.",
        "reason": "it lies outside the object",
        "moves": verdict != "unused",
        "occurrence": shortcuts.Occurrence(
            inside=Rate.of(20, 20), outside=Rate.of(4, 24), p_value=0.004
        ),
        "put_in": effect(turned, control=1),
        "taken_out": effect(3),
        "groups": [
            shortcuts.Group(label=label, with_cue=with_cue, accuracy=Rate.of(*counts))
            for (label, with_cue), counts in accuracies.items()
        ],
        "model_labelled": True,
    }
    return shortcuts.Cue(name=name, verdict=verdict, **defaults | fields)


def with_cues(*cues, **fields):
    """A result whose status follows from its cues."""
    defaults = {"name": "shortcuts", "status": "passed", "summary": "", "suggested": 9, "tested": 5}
    result = shortcuts.ShortcutsResult(
        cues=cues, **{"families": ("part", "probe")} | defaults | fields
    )
    return result.reviewed({one.id: one.review for one in cues if one.review})


def results(folder, *checks, **fields):
    defaults = {
        "model": ModelFacts(
            name="net",
            task="classify",
            preprocessing="none",
            fingerprint="f00d",
            spec={"source": "net"},
        ),
        "data": DataFacts(name="photos", samples=3, fingerprint=None),
        "seed": 7,
        "device": "cpu",
        "versions": {"gapsight": "0.1.0"},
        "started": "2026-01-01T00:00:00",
        "seconds": 75,
    }
    return Results(checks=checks, folder=folder, **defaults | fields)


class Page(HTMLParser):
    """The elements and the text of a run's report."""

    def __init__(self, run):
        super().__init__()
        self.elements, self._words = [], []
        self.path = write_report(run)
        self.feed(self.path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self._words.append(data)

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]

    def picture(self, title):
        (address,) = (image["src"] for image in self.all("img") if image["alt"] == title)
        return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB")
