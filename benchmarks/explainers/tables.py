"""The study's results: a summary with intervals, and the grid of models and explainers."""

import csv
from collections import Counter

import numpy as np
from scipy.stats import rankdata

from explainers.measuring import CONTROLS, EXPLAINERS
from gapsight.checks.stability.results import VERDICT_WORDS, ExplainerScore, SampleScore
from gapsight.checks.stability.verdicts import judged, of_map
from gapsight.core.intervals import Rate

_RESAMPLES = 500
_MEASURES = {"stability": -1, "fidelity": 1, "beats": 1}
"""With the sign that makes higher better."""
_TITLES = {"stability": "Average Stability", "fidelity": "Fidelity", "beats": "Faithfulness"}
_COLUMNS = "chance", "points", "twin_points", "share", "twin_share", *_MEASURES

_METHOD = """# Explainers against a known truth

Written by `PYTHONPATH=benchmarks python -m explainers REFERENCE_DATA`. `explainers.csv` has the
means for each model and explainer, with its number of photos. That number depends on `--photos`,
on how many photos qualify, and on how far a run got; `--scored` sets how many get a stability.

The {models} models are those of `benchmarks/discover` whose cue lies at one place: linear heads on
a frozen ResNet-18 at 96 px. Their twins learnt without the cue. Each of the {photos} photos is
an unseen one of another class, where putting the cue in turns the model's answer, and moves the
twin's log-odds at most a quarter as far. Each model's own answer is explained, with a suite's
defaults. A map points at the cue if its peak lies within 6 px of it; by chance {chance:.0%} would.

Stability and fidelity were measured on {scored} of the photos. Stability has four neighbours of any
class, or one for an explainer that takes 16 passes or more. Intervals are 95% ones from resampling
whole models; that of a rate is widened to hold Wilson's. The last three rows never ask the model.
The check's verdict rests on its own interval, which is over photos.
"""


def write(rows, folder):
    real = [row for row in rows if row["explainer"] in EXPLAINERS]
    facts = {
        "models": len({row["model"] for row in rows}),
        "photos": len({(row["model"], row["photo"]) for row in rows}),
        "scored": len({(row["model"], row["photo"]) for row in rows if "stability" in row}),
        "chance": _mean(rows, "chance"),
    }
    parts = [
        _METHOD.format(**facts),
        _table(
            ["Explainer", "Points at the cue", "In the twin", "At the cue, and not in the twin"],
            [_pointing(name, _of(rows, name)) for name in (*EXPLAINERS, *CONTROLS)],
        ),
        _table(
            ["Explainer", *_TITLES.values(), "The check's verdict"],
            [_scores(name, _of(rows, name)) for name in (*EXPLAINERS, *CONTROLS)],
        ),
        "## What foretells it\n\nAn AUC is how often a map that points at the cue has the better "
        "score than one that misses; 0.5 is chance. The three maps that never ask the model are "
        "left out.\n",
        _table(
            [
                "Measure",
                "Maps",
                "AUC, all maps",
                "AUC, within an explainer",
                "Rank correlation over explainers",
            ],
            [_foretelling(name, [row for row in real if "stability" in row]) for name in _MEASURES],
        ),
        _table(
            ["A single map's verdict", "Points at the cue"],
            [
                [VERDICT_WORDS[verdict], _rate(_marked(real, verdict), lambda row: row["points"])]
                for verdict in ("faithful", "unsure", "unfaithful")
            ],
        ),
    ]
    (folder / "explainers.md").write_text("\n".join(parts), encoding="utf-8")
    with (folder / "explainers.csv").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["model", "explainer", "photos", *_COLUMNS])
        for (model, name), count in Counter((r["model"], r["explainer"]) for r in rows).items():
            own = [row for row in _of(rows, name) if row["model"] == model]
            writer.writerow([model, name, count, *(f"{_mean(own, c):.2f}" for c in _COLUMNS)])


def _of(rows, name):
    return [row for row in rows if row["explainer"] == name]


def _marked(rows, verdict):
    return [row for row in rows if of_map(row["beats"]) == verdict]


def _mean(rows, column):
    values = [row[column] for row in rows if row.get(column) is not None]
    return np.mean(values) if values else np.nan


def _interval(rows, statistic):
    models = sorted({row["model"] for row in rows})
    groups = [[row for row in rows if row["model"] == model] for model in models]
    draws = np.random.default_rng(0).integers(len(groups), size=(_RESAMPLES, len(groups)))
    found = [statistic([row for k in draw for row in groups[k]]) for draw in draws]
    return np.nanquantile(found, [0.025, 0.975])


def _with_interval(rows, statistic):
    low, high = _interval(rows, statistic)
    return f"{statistic(rows):.2f} ({low:.2f} to {high:.2f})"


def _rate(rows, holds):
    rate = Rate.of(sum(map(holds, rows)), len(rows))
    low, high = _interval(rows, lambda some: sum(map(holds, some)) / len(some))
    span = f"{min(low, rate.low) * 100:.0f} to {max(high, rate.high):.0%}"
    return f"{rate.count} of {rate.total}, {rate.value:.0%} ({span})"


def _pointing(name, rows):
    return [
        name,
        _rate(rows, lambda row: row["points"]),
        _rate(rows, lambda row: row["twin_points"]),
        _rate(rows, lambda row: row["points"] and not row["twin_points"]),
    ]


def _scores(name, rows):
    samples = [SampleScore(sample="", faithfulness=row["beats"]) for row in rows]
    score = judged(ExplainerScore(explainer=name, value=_mean(rows, "stability"), samples=samples))
    means = (_with_interval(rows, lambda some, c=column: _mean(some, c)) for column in _MEASURES)
    return [name, *means, VERDICT_WORDS[score.verdict]]


def _foretelling(measure, rows):
    def wins(some):
        """Of the pairs of a hit and a miss: those that the hit wins, and all."""
        ranks = rankdata([_MEASURES[measure] * row[measure] for row in some])
        hits = np.array([row["points"] for row in some], bool)
        count = hits.sum()
        return np.array([ranks[hits].sum() - count * (count + 1) / 2, count * (~hits).sum()])

    def within(some):
        return np.divide(*sum(wins(_of(some, name)) for name in EXPLAINERS))

    def over_explainers(some):
        means = [[_mean(_of(some, n), c) for n in EXPLAINERS] for c in (measure, "points")]
        return _MEASURES[measure] * np.corrcoef(rankdata(means, axis=1))[0, 1]

    statistics = (lambda some: np.divide(*wins(some))), within, over_explainers
    return [_TITLES[measure], len(rows), *(_with_interval(rows, one) for one in statistics)]


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
