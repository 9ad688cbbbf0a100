"""Trains one case's model and its twin, and records what discover says of each."""

import time
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from unittest.mock import patch

import yaml
from safetensors.torch import load, save

import gapsight as gs
from discover import judging
from discover.cases import Case, cued, plain, random_for
from discover.networks import trained
from gapsight.checks.shortcuts.jobs import Score, Suggest
from gapsight.core.files import write_atomically
from gapsight.core.hashing import digest, digest_tensors
from gapsight.cues import witness
from gapsight.regions import part
from gapsight.workflows.discover import discovering


@contextmanager
def sharing_helper_features(folder):
    """Many cases show DINOv2 and SigLIP the same pictures, so their features are kept on disk."""
    folder.mkdir(parents=True, exist_ok=True)

    def kept(module, name, key_of):
        compute = getattr(module, name)

        def call(*given):
            file = folder / digest(name, key_of(*given))
            if not file.exists():
                write_atomically(file, save({name: compute(*given).contiguous()}))
            return load(file.read_bytes())[name]

        return patch.object(module, name, call)

    with (
        kept(witness, "embedded", lambda picture: digest_tensors({"": picture})),
        kept(witness, "_texts", list),
        kept(part, "patch_tokens", lambda images, side: [digest_tensors({"": images[0]}), side]),
    ):
        yield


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
        found["twin"] = _twin(
            root, alike, out and out.with_name(f"{case.model} twin of {case.task}")
        )
    return found


def as_data(case, photos, shuffled=False):
    labels = random_for(case.name).permutation(photos.labels) if shuffled else photos.labels
    return gs.load_data(photos.images, labels=[case.classes[label] for label in labels])


@sharing_the_search()
def examine(root, case, out, only=()):
    """For each model: its true effects, and every cue with what the truth says of it."""
    examined, fresh = cued(root, case, 1), plain(root, case, 2)
    record = {"case": case.name, "family": case.family, "rightful": bool(case.labels)}
    for role, model in models_of(root, case, out).items():
        clock = time.process_time()
        run = gs.discover(model.stated(), as_data(case, examined), out / role, only=only)
        seconds = round(time.process_time() - clock, 1)
        true = {cue: judging.true_effect(model, fresh, case.toward, cue) for cue in case.cues}
        cues = [
            _held(cue, model, case, examined, fresh, true, run.folder) for cue in run.checks[0].cues
        ]
        record[role] = {
            "true": true,
            "turned": {c: judging.true_share_turned(model, fresh, case.toward, c) for c in true},
            "status": run.checks[0].status,
            "seconds": seconds,
            "cues": cues,
        }
    return record


def shuffled(root, case, out, only=("overlay", "capture", "part")):
    """The shortcuts that discover finds where the labels mean nothing."""
    if case.model != "frozen" or case.unseen:
        return {}
    model = models_of(root, case, out)["planted"].stated()
    data = as_data(case, cued(root, case, 1), shuffled=True)
    with patch.object(discovering, "write_report"):
        (check,) = gs.discover(model, data, out / "shuffled", only=only).checks
    found = [cue.id for cue in check.cues if cue.verdict == "shortcut"]
    return {"shortcuts": found, "status": check.status}


def found_suite(folder, model, data):
    """The suite that discover wrote into `folder`, for this model and data."""
    fields = yaml.safe_load((folder / "suite.yaml").read_text(encoding="utf-8"))
    given = fields | {"model": model, "data": data}
    return gs.Suite.model_validate(given, context={"base": folder.absolute()})


@patch("gapsight.workflows.run.write_report", lambda *_: None)
def suite_results(root, case, out):
    """How the planted model and its twin fare in the checks that were written for the cue."""
    if case.labels:
        return {}
    examined, folder = cued(root, case, 1), out / "planted"
    cues = gs.Results.load(folder).checks[0].cues
    ids = [c.id for c in cues if c.verdict == "shortcut" and judging.planted_cue(c, case, examined)]
    names = [f"{one}-{edit}" for one in ids[:1] for edit in ("put-in", "taken-out")]
    found = {}
    for role, model in models_of(root, case, out).items() if names else ():
        suite = found_suite(folder, model.stated(), as_data(case, examined))
        checks = tuple(check for check in suite.checks if check.name in names)
        run = gs.run(suite.model_copy(update={"checks": checks}), out / f"{role} in the suite")
        found[role] = {check.name: [check.status, check.summary] for check in run.checks}
    return found


def _held(cue, model, case, examined, fresh, true, folder):
    planted = judging.planted_cue(cue, case, examined)
    held = {"id": cue.id, "verdict": cue.verdict, "is": planted}
    held |= {"stated": round(cue.put_in.turned.value, 3), "net": cue.put_in.net.value}
    if cue.verdict != "shortcut":
        return held
    if planted and cue.family != "probe":
        return held | {"effect": true[planted], "own_cause": bool(case.labels)}
    edit = judging.independent_edit(cue, folder, case.crops)
    own_cause = (planted and case.labels) or (
        cue.family == "part" and judging.is_on_the_object(cue, examined, folder)
    )
    toward = case.classes.index(cue.toward)
    return held | {
        "effect": judging.effect(model, fresh, toward, edit),
        "own_cause": bool(own_cause),
    }
