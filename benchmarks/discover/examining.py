"""Trains one case's model and its twin, and records what discover says of each."""

import time
from contextlib import contextmanager
from functools import cache, lru_cache
from hashlib import blake2b
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from unittest.mock import patch

import gapsight as gs
from discover import judging
from discover.cases import Case, cued, plain, random_for
from discover.networks import trained
from gapsight.checks.shortcuts.jobs import Score, Suggest
from gapsight.core.hashing import digest
from gapsight.cues import witness
from gapsight.workflows.discover import discovering


def remember_the_witness():
    """Many cases show the witness the same pictures."""
    embedded, known = witness.embedded, {}

    def remembered(picture):
        key = blake2b(picture.contiguous().numpy().tobytes()).digest()
        if key not in known:
            known[key] = embedded(picture)
        return known[key]

    witness.embedded = remembered


@contextmanager
def sharing_the_search():
    """The search for cues asks no model, so one search of a case's photos serves its twin too."""

    def shared(work_of):
        def call(job, work):
            kept = Path(folder, digest(job.fingerprint(), [one.id for one in work.samples]))
            if kept.exists():
                copytree(kept, work.folder, dirs_exist_ok=True)
            else:
                work_of(job, work)
                copytree(work.folder, kept)

        return call

    with (
        TemporaryDirectory() as folder,
        patch.object(discovering, "write_report"),
        patch.object(Suggest, "__call__", shared(Suggest.__call__)),
        patch.object(Score, "__call__", shared(Score.__call__)),
    ):
        yield


@cache
def _twin(root, case, out):
    return trained(case, plain(root, case, 0), out)


@lru_cache(maxsize=1)
def models_of(root, case, out=None):
    """By role. A cue that rightly is the label has no twin. `out` keeps fine-tuned weights."""
    found = {"planted": trained(case, cued(root, case, 0), out)}
    if not case.labels:
        alike = Case(case.task, (), model=case.model, crops=case.crops)
        found["twin"] = _twin(root, alike, out and out.with_name(f"twin of {case.task}"))
    return found


def as_data(case, photos, shuffled=False):
    labels = random_for(case.name).permutation(photos.labels) if shuffled else photos.labels
    return gs.load_data(photos.images, labels=[case.classes[label] for label in labels])


@sharing_the_search()
def examine(root, case, models, out, only=()):
    """For each model: its true effects, and every cue with what the truth says of it."""
    examined, fresh = cued(root, case, 1), plain(root, case, 2)
    record = {"case": case.name, "family": case.family, "rightful": bool(case.labels)}
    for role, model in models.items():
        clock = time.process_time()
        run = gs.discover(model.stated(), as_data(case, examined), out / role, only=only)
        seconds = round(time.process_time() - clock, 1)
        true = {cue: judging.true_effect(model, fresh, case.toward, cue) for cue in case.cues}
        cues = [
            _held(cue, model, case, examined, fresh, true, run.folder) for cue in run.checks[0].cues
        ]
        record[role] = {
            "true": true,
            "status": run.checks[0].status,
            "seconds": seconds,
            "cues": cues,
        }
    return record


def shuffled(root, case, model, out, only=("overlay", "capture", "part")):
    """The shortcuts that discover finds where the labels mean nothing."""
    data = as_data(case, cued(root, case, 1), shuffled=True)
    cues = gs.discover(model.stated(), data, out / "shuffled", only=only).checks[0].cues
    return [cue.id for cue in cues if cue.verdict == "shortcut"]


def _held(cue, model, case, examined, fresh, true, folder):
    planted = judging.planted_cue(cue, case, examined)
    held = {"id": cue.id, "verdict": cue.verdict, "is": planted, "stated": cue.put_in.turned.value}
    held["stated"] = round(held["stated"], 3)
    if cue.verdict != "shortcut":
        return held
    if planted and cue.family != "probe":
        return held | {"effect": true[planted], "own_cause": bool(case.labels)}
    edit = judging.independent_edit(cue, folder, case.crops)
    own_cause = cue.family == "part" and judging.is_on_the_object(cue, examined, folder)
    toward = case.classes.index(cue.toward)
    return held | {
        "effect": judging.effect(model, fresh, toward, edit),
        "own_cause": bool(own_cause),
    }
