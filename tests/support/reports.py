"""Results made by hand, and a way to read the page that they give."""

import base64
import io
from html.parser import HTMLParser

from PIL import Image

from gapsight.checks.invariance.results import Finding, InvarianceResult, Outcome, Step
from gapsight.core.answer import Answer, ClassScore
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


def invariance(*findings, **fields):
    defaults = {"name": "paint", "status": "failed", "summary": "The summary."}
    return InvarianceResult(findings=findings, **defaults | fields)


def results(folder, *checks, **fields):
    defaults = {
        "model": ModelFacts(name="net", task="classify", preprocessing="none", fingerprint="f00d"),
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
        if self.lasttag != "style":
            self._words.append(data)

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]

    def picture(self, title):
        (address,) = (image["src"] for image in self.all("img") if image["alt"] == title)
        return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB")
