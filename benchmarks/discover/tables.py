"""The benchmark's figures, from its results."""

import json
from statistics import median

from discover.judging import BORNE_OUT
from discover.peers import names_it
from discover.planting import CUES

STRONG, WEAK = 0.2, 0.05
_FAMILIES = "overlay", "capture", "part", "probe"


def read(file):
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return {(one["step"], one["case"]): one for one in map(json.loads, lines)}


def shortcuts(run):
    return [cue for cue in run["cues"] if cue["verdict"] == "shortcut"]


def is_strong(record):
    return not record["rightful"] and max(record["planted"]["true"].values()) >= STRONG


def comes_first(run):
    """With two cues, each strong one must come before anything else."""
    strong = {name for name, effect in run["true"].items() if effect >= STRONG}
    found = [cue["is"] for cue in shortcuts(run)]
    return strong <= set(found[: found.index(None)] if None in found else found)


def is_weak_twin(record):
    return "twin" in record and max(record["twin"]["true"].values()) < WEAK


def is_false(cue):
    return cue["own_cause"] or cue["effect"] < BORNE_OUT


def errors(record, figure="stated", truth="true"):
    """Of the stated effects of the planted cues that were found, in points."""
    run = record["planted"]
    stated = {cue["is"]: cue[figure] for cue in reversed(shortcuts(run)) if cue["is"]}
    return [100 * abs(effect - run[truth][name]) for name, effect in stated.items()]


def fails(checks):
    return any(status == "failed" for status, _ in checks.values())


def _share(truths):
    truths = list(truths)
    return f"{sum(truths)} of {len(truths)} ({sum(truths) / len(truths):.0%})" if truths else ""


def _table(rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def text(results, cases):
    done = [(case, results[key]) for case in cases if (key := ("discover", case.name)) in results]
    parts = [
        "# The benchmark of `gapsight discover`",
        "`python -m discover` writes this file. docs/validation.md has the method.",
        _table([("Measure", "Target", "discover", "scan", "cleanlab"), *_measures(results, done)]),
        "## Each case",
        _table([_CASE_COLUMNS, *(_case_row(record, results) for _, record in done)]),
    ]
    for (step, name), run in results.items():
        if step == "real":
            rows = [(cue["id"], cue["verdict"], cue["sentence"]) for cue in run["cues"]]
            parts += [f"## {name}", run["summary"], _table([("Cue", "Verdict", "Card"), *rows])]
    return "\n\n".join(parts) + "\n"


def _peers(results, chosen, role, first=None):
    """How often scan's failing checks, and cleanlab's properties, have one of the cue's kind."""
    return [
        _share(
            any(
                names_it(tool, name, CUES[cue])
                for name in results[tool, case.name][field][:first]
                for cue in case.cues
            )
            for case, _ in chosen
            if field in results.get((tool, case.name), {})
        )
        for tool, field in (("scan", role), ("cleanlab", "found"))
    ]


def _measures(results, done):
    strong = [one for one in done if is_strong(one[1])]
    for family in (None, *_FAMILIES):
        chosen = [one for one in strong if family in (None, one[1]["family"])]
        title = f"– {family}" if family else "Strong shortcuts that come first"
        first = _share(comes_first(record["planted"]) for _, record in chosen)
        yield title, "75%" if family else "90%", first, *_peers(results, chosen, "planted", 1)
    weak = [one for one in done if is_weak_twin(one[1])]
    for title, target, role, chosen in (
        ("Strong shortcuts that are named at all", "", "planted", strong),
        ("Twins accused of the cue", "at most 5%", "twin", weak),
        ("The label's own cause is blamed", "", "planted", [one for one in done if one[0].labels]),
    ):
        accused = _share(any(cue["is"] for cue in shortcuts(record[role])) for _, record in chosen)
        yield title, target, accused, *_peers(results, chosen, role)
    for title, target, figure in _own_measures(results, done, strong, weak):
        yield title, target, figure, "", ""


def _own_measures(results, done, strong, weak):
    runs = [record[role] for _, record in done for role in ("planted", "twin") if role in record]
    false = _share(is_false(cue) for run in runs for cue in shortcuts(run))
    yield "False `shortcut` verdicts", "at most 10%", false
    shuffled = [one["shortcuts"] for one in results.values() if "shortcuts" in one]
    yield "Shuffled labels with a shortcut", "at most 5%", _share(map(bool, shuffled))
    for *compared, title in (
        ("stated", "turned", "the share turned"),
        ("net", "true", "the net effect"),
        ("stated", "true", "the share turned, taken for the net effect"),
    ):
        apart = [e for _, one in done if not one["rightful"] for e in errors(one, *compared)]
        yield (
            f"Median error of {title}",
            "10 points",
            f"{median(apart):.0f} points" if apart else "",
        )
    statuses = [record["planted"]["status"] for _, record in strong]
    yield "Strong shortcuts whose run passes", "", _share(one == "passed" for one in statuses)
    for status in ("passed", "inconclusive", "failed"):
        yield f"Twins' runs: {status}", "", _share(r["twin"]["status"] == status for _, r in weak)
    for role, title, chosen in ("planted", "Strong shortcuts", strong), ("twin", "Twins", weak):
        ran = (results.get(("suite", case.name), {}).get(role) for case, _ in chosen)
        yield f"{title} that fail the written suite", "", _share(fails(one) for one in ran if one)


_CASE_COLUMNS = (
    *("Case", "True effect", "First cue", "Its effect", "Twin's true effect", "Twin's verdict"),
    *("False verdicts", "Fail the written suite", "Scan's worst check", "cleanlab"),
)


def _case_row(record, results):
    def true(run):
        return ", ".join(f"{effect:.0%}" for effect in run.get("true", {}).values())

    run, twin = record["planted"], record.get("twin", {"cues": []})
    suite, scan, cleanlab = (
        results.get((step, record["case"]), {}) for step in ("suite", "scan", "cleanlab")
    )
    first = next(iter(run["cues"]), None)
    missed = "**missed:** " if is_strong(record) and not comes_first(run) else ""
    return (
        record["case"],
        true(run),
        missed + (f"{first['id']} ({first['verdict']})" if first else "none"),
        f"{first['stated']:.0%}" if first else "",
        true(twin),
        next((cue["verdict"] for cue in twin["cues"] if cue["is"]), ""),
        ", ".join(cue["id"] for one in (run, twin) for cue in shortcuts(one) if is_false(cue)),
        ", ".join(role for role in ("planted", "twin") if fails(suite.get(role, {}))),
        "".join(scan.get("planted", [])[:1]),
        ", ".join(cleanlab.get("found", [])),
    )
