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


def errors(record):
    """Of the stated effects of the planted cues that were found, in points."""
    run = record["planted"]
    stated = {cue["is"]: cue["stated"] for cue in reversed(shortcuts(run)) if cue["is"]}
    return [100 * abs(effect - run["true"][name]) for name, effect in stated.items()]


def _share(truths):
    truths = list(truths)
    return f"{sum(truths)} of {len(truths)} ({sum(truths) / len(truths):.0%})" if truths else ""


def _table(rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def text(results, cases):
    done = [(case, results[key]) for case in cases if (key := ("discover", case.name)) in results]

    def peers(chosen, role):
        """Whether scan's worst check, and cleanlab's first property, are of the cue's kind."""
        columns = []
        for tool, field in (("scan", role), ("cleanlab", "found")):
            ran = [
                (case, results[key]) for case, _ in chosen if (key := (tool, case.name)) in results
            ]
            count = 1 if role == "planted" and not any(c.labels for c, _ in chosen) else None
            columns.append(
                _share(
                    any(
                        names_it(tool, name, CUES[cue])
                        for name in one[field][:count]
                        for cue in case.cues
                    )
                    for case, one in ran
                )
            )
        return columns

    rows = [("Measure", "Target", "discover", "scan", "cleanlab")]
    for family in (None, *_FAMILIES):
        chosen = [(c, r) for c, r in done if is_strong(r) and family in (None, r["family"])]
        title = f"– {family}" if family else "Strong shortcuts that come first"
        first = _share(comes_first(record["planted"]) for _, record in chosen)
        rows.append((title, "75%" if family else "90%", first, *peers(chosen, "planted")))
    for title, target, role, chosen in (
        (
            "Twins accused of the cue",
            "at most 5%",
            "twin",
            [one for one in done if is_weak_twin(one[1])],
        ),
        ("The label's own cause is blamed", "", "planted", [one for one in done if one[0].labels]),
    ):
        accused = _share(any(cue["is"] for cue in shortcuts(record[role])) for _, record in chosen)
        rows.append((title, target, accused, *peers(chosen, role)))
    runs = [record[role] for _, record in done for role in ("planted", "twin") if role in record]
    false = _share(is_false(cue) for run in runs for cue in shortcuts(run))
    shuffled = _share(
        bool(one["shortcuts"]) for key, one in results.items() if key[0] == "shuffled"
    )
    apart = [error for _, record in done if not record["rightful"] for error in errors(record)]
    rows += [
        ("False `shortcut` verdicts", "at most 10%", false, "", ""),
        ("Shuffled labels with a shortcut", "at most 5%", shuffled, "", ""),
        ("Median error of the effect", "10 points", f"{median(apart or [0]):.0f} points", "", ""),
    ]
    return f"{_table(rows)}\n\n{_table([_CASE_COLUMNS, *(_case_row(r) for _, r in done)])}"


_CASE_COLUMNS = (
    "Case",
    "True effect",
    "First cue",
    "Its effect",
    "Twin's true effect",
    "Twin",
    "False",
)


def _case_row(record):
    def true(run):
        return ", ".join(f"{effect:.0%}" for effect in run.get("true", {}).values())

    run, twin = record["planted"], record.get("twin", {"cues": []})
    first = next(iter(run["cues"]), None)
    missed = "**missed:** " if is_strong(record) and not comes_first(run) else ""
    said = next((cue["verdict"] for cue in twin["cues"] if cue["is"]), "")
    false = [cue["id"] for one in (run, twin) for cue in shortcuts(one) if is_false(cue)]
    cue = missed + (f"{first['id']} ({first['verdict']})" if first else "none")
    stated = f"{first['stated']:.0%}" if first else ""
    return record["case"], true(run), cue, stated, true(twin), said, ", ".join(false)
