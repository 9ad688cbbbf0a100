"""One model's part of the study: every setting, on the test set and with each attack's images."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

import gapsight as gs
from gapsight.coverage import KMNC, NBC, NC, SNAC, TKNC, TKNP

MARGINS = (0, 0.5, 1)

# The study compares with the profile exactly, hence no tolerance.
SETTINGS = {
    **{f"KMNC k={k}": KMNC(k=k) for k in (1000, 10_000)},
    **{f"NBC {margin}σ": NBC(margin=margin, tolerance=0) for margin in MARGINS},
    **{f"SNAC {margin}σ": SNAC(margin=margin, tolerance=0) for margin in MARGINS},
    **{f"TKNC k={k}": TKNC(k=k) for k in (1, 2, 3)},
    **{f"TKNP k={k}": TKNP(k=k) for k in (1, 2, 3)},
    **{f"NC t={threshold}": NC(threshold=threshold) for threshold in (0, 0.2, 0.5, 0.75)},
}
CRITERIA = ("KMNC", "NBC", "SNAC", "TKNC", "TKNP", "NC")

Figures = dict[str, float]
"""By setting: percent, or for TKNP a count."""


@dataclass(frozen=True)
class Attack:
    """The test set joined with one attack's images, and joined with their harmless control."""

    images: int
    gaps: int
    median_l2: float | None
    figures: Figures
    control: Figures


@dataclass(frozen=True)
class Grid:
    model: str
    neurons: int
    profiled: int
    inputs: int
    wrong: int
    """Test images that the model gets wrong unchanged. No attack is made on them."""
    test: Figures
    attacks: dict[str, Attack]


def settings_of(criterion: str) -> list[str]:
    return [setting for setting in SETTINGS if setting.split()[0] == criterion]


def attack(name: str, epsilon: float = 1, region: str | None = None, **search) -> gs.Invariance:
    return gs.Invariance(
        name=name,
        region=region,
        change={"kind": "pixels", "epsilon": epsilon},
        search={"kind": name.lower(), **search},
        evidence=False,
    )


def run_grid(
    name: str, model, data, profile, attacks, out: Path, *, logits: bool, **options
) -> Grid:
    """`options` are those of `gapsight.run`."""
    coverage = gs.Coverage(
        name="coverage",
        profile=profile,
        neurons={"kind": "deepgauge", "logits": logits},
        criteria=list(SETTINGS.values()),
        add=[check.name for check in attacks],
    )
    results = gs.run(gs.Suite(model=model, data=data, checks=[*attacks, coverage]), out, **options)
    measured = results["coverage"]
    if measured.status != "measured":
        raise gs.InputError(f"{name}: {measured.summary} See {out / 'report.html'}.")
    return Grid(
        model=name,
        neurons=measured.neurons,
        profiled=measured.profiled,
        inputs=measured.inputs,
        wrong=results[attacks[0].name].counts.get("already_wrong", 0),
        test=_figures(measured.scores),
        attacks={added.check: _attack(added, results[added.check]) for added in measured.added},
    )


def _attack(added, result) -> Attack:
    distances = [finding.parameters["l2"] for finding in result.findings if finding.image]
    return Attack(
        images=added.changed,
        gaps=result.counts.get("gap", 0),
        median_l2=median(distances) if distances else None,
        figures=_figures(added.scores),
        control=_figures(added.control),
    )


def _figures(scores) -> Figures:
    return {
        setting: score.value if score.is_count else 100 * score.value
        for setting, score in zip(SETTINGS, scores, strict=True)
    }
