"""The benchmark's figures, from its results."""

import csv
from statistics import mean, median

from discover.tables import _table

_RIVALS = {
    "`retrain`": "planted repaired",
    "RandAugment": "planted augmented",
    "True group labels": "true groups",
    "The true cue, in and out": "true cue",
}
_TWINS = {"planted repaired": "twin repaired", "planted augmented": "twin augmented"}
_MODELS = "planted", "twin", *_RIVALS.values(), *_TWINS.values()


def won_back(record, name):
    """The share of the worst group's loss against the twin."""
    planted, twin, new = (record[one]["worst"] for one in ("planted", "twin", name))
    return (new - planted) / (twin - planted) if twin > planted else float(new >= twin)


def _summary(records, name):
    shares = [won_back(one, name) for one in records]

    def lead(over, measure):
        return f"{median(one[name][measure] - one[over][measure] for one in records):+z.1f}"

    def on_twins(measure):
        changed = [one for one in records if _TWINS.get(name) in one]
        steps = [one[_TWINS[name]][measure] - one["twin"][measure] for one in changed]
        return f"{mean(steps):+z.1f}" if steps else ""

    return [
        f"{median(shares):.0%}",
        f"{sum(share >= 0.5 for share in shares)} of {len(shares)}",
        lead("twin", "plain"),
        lead("true groups", "worst"),
        lead("true cue", "worst"),
        on_twins("plain"),
        on_twins("worst"),
    ]


def text(results):
    records = [one for (step, _), one in results.items() if step == "last-layer"]
    titles = [
        "Loss won back, median",
        "Half won back",
        "Accuracy without the cue, less the twin's",
        "Worst group, less that of true group labels",
        "The same, of the true cue",
        "Change of the twins' accuracy, mean",
        "Of their worst group",
    ]
    rows = [[title, *_summary(records, name)] for title, name in _RIVALS.items()]
    parts = {"`retrain`, cue found": [one for one in records if one["found"]]}
    for one in records:
        parts.setdefault(f"`retrain`, {one['family']}", []).append(one)
    rows += [[title, *_summary(own, "planted repaired")] for title, own in parts.items() if own]
    return _table([["", *titles], *rows])


def write_grid(results, file):
    """Accuracies in percent: of the worst group, and without any cue."""
    about = "step", "case", "family", "effect", "found"
    told = "verdict", "method", "trial"
    figures = [(model, measure) for model in _MODELS for measure in ("worst", "plain")]
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow([*about, *(": ".join(one) for one in figures), *told])
        for one in results.values():
            writer.writerow(
                [
                    *(one.get(key) for key in about),
                    *(one.get(model, {}).get(measure) for model, measure in figures),
                    *(one["planted repaired"].get(key) for key in told),
                ]
            )
