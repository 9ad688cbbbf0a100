"""Repairs one case's model and its twin, and judges them with the true cue on unseen photos."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import gapsight as gs
from discover.cases import cued, plain, random_for
from discover.examining import as_data, found_suite, models_of
from discover.planting import CUES
from gapsight.models.weights import load_weights
from gapsight.runner.execute import prepare
from gapsight.workflows.retrain.methods import Trainer
from gapsight.workflows.retrain.parts import Opened, Parts
from repair_shortcuts.models import Frozen, answering, augmented, on_groups, trainable


def with_cues(images, cues, key):
    random = random_for(key, cues)
    for cue in cues:
        images = [CUES[cue].put_in(image, random)[0] for image in images]
    return images


def cue_sets(case):
    """None, each, and all."""
    return list(dict.fromkeys([(), *((cue,) for cue in case.cues), case.cues]))


def judge_of(shown, labels):
    """For a function from photos to answers: the accuracy of the worst group, and that on the
    first of the `shown` sets. A group is a class in one set."""
    labels = [np.array(own) for own in labels]

    def judge(answers):
        right = [np.asarray(answers(one)) == own for one, own in zip(shown, labels, strict=True)]
        pairs = zip(right, labels, strict=True)
        worst = min(hits[own == label].mean() for hits, own in pairs for label in set(own))
        return {"worst": round(100 * worst, 1), "plain": round(100 * right[0].mean(), 1)}

    return judge


def true_judge(root, case):
    fresh = plain(root, case, 2)
    shown = [with_cues(fresh.images, cues, "repair") for cues in cue_sets(case)]
    return judge_of(shown, [fresh.labels] * len(shown))


def refitted(found, models, data, held_out=0.25):
    """What `retrain --method last-layer` trains for each model, without its tests and reports.

    `found` is the folder of a discovery. Gives functions to the new answers, the rows of the
    photos that were trained on, and the number of images that were made of them.
    """
    answers, shared = {}, {}
    for role, model in models.items():
        suite = found_suite(found, model.stated() | {"source": Frozen(model)}, data)
        with TemporaryDirectory() as out:
            opened = Opened.of(suite, suite.checks, prepare(suite, Path(out)), steps=1, own=True)
            part = Parts.of(opened, opened, held_out).trained_on if held_out else opened.sources.all
            # Models on one frozen network get the same features of the same versions.
            encoded = shared.setdefault(model.features, {})
            trainer = Trainer(
                opened.context, opened.sources, opened.cues, None, None, None, encoded
            )
            module = trainer.train(part, "last-layer").learner.module
        answers[f"{role} repaired"] = answering(module, model.crops)
    return answers, [one.row for one in part], sum(map(len, encoded.values()))


def last_layer(root, case, folder, found):
    """Each model's figures. Unless its cue was `found`, the repaired model is the planted one."""
    models, examined = models_of(root, case, folder), cued(root, case, 1)
    answers = {role: model.answers for role, model in models.items()}
    if found:
        repaired, rows, passes = refitted(folder / "planted", models, as_data(case, examined))
    else:
        repaired, rows = {"planted repaired": answers["planted"]}, range(len(examined.labels))
        passes = 3 * len(rows)
    answers |= repaired | _rivals(root, case, models, rows, passes)
    judge = true_judge(root, case)
    return {name: judge(own) for name, own in answers.items()}


def _rivals(root, case, models, rows, passes):
    """Given the photos that the repair trained on."""
    examined, bare, planted = cued(root, case, 1), plain(root, case, 1), models["planted"]
    photos, labels = [examined.images[k] for k in rows], [examined.labels[k] for k in rows]
    groups = [(examined.labels[k], *sorted(examined.boxes[k])) for k in rows]
    sets = cue_sets(case)
    made = [one for cues in sets for one in with_cues([bare.images[k] for k in rows], cues, "all")]
    made_groups = [(label, cues) for cues in sets for label in labels]
    return {
        "true groups": on_groups(planted, photos, labels, groups, rows),
        "true cue": on_groups(planted, made, labels * len(sets), made_groups, [*rows] * len(sets)),
    } | {
        f"{role} augmented": augmented(model, photos, labels, passes)
        for role, model in models.items()
    }


def by_default(root, case, folder):
    """All of `retrain` but the new discovery, with every weight in reach of its trial."""
    planted = models_of(root, case, folder)["planted"]
    module, data = trainable(planted), as_data(case, cued(root, case, 1))
    suite = found_suite(folder / "planted", planted.stated() | {"source": module}, data)
    with TemporaryDirectory() as out:
        report = gs.retrain(suite, out, rediscover=False)
        load_weights(module, report.weights)
    told = {"verdict": report.repair.verdict, "method": report.method, "trial": report.notes[0]}
    return {"planted repaired": true_judge(root, case)(answering(module, case.crops)) | told}
