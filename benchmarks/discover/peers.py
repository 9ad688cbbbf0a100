"""What `scan` and cleanlab make of the same cases."""

import contextlib
import io
from unittest.mock import patch

import gapsight as gs
from discover import judging
from discover.cases import cued, plain
from discover.examining import as_data, models_of
from gapsight.workflows.scan import scanning

SCAN_BUDGET = 1400

# The checks of a scan, and cleanlab's properties, that count as naming a way of capture.
_SCANNED = {
    "cast": {"hue", "lighting"},
    "saturation": {"hue"},
    "brightness": {"lighting", "shadow"},
    "contrast": {"lighting", "fog"},
    "sharpness": {"blur", "motion_blur", "low_resolution"},
    "resolution": {"blur", "motion_blur", "low_resolution"},
    "noise": {"noise"},
    "jpeg": {"jpeg"},
}
_CLEANLAB = {
    "brightness": {"dark", "light"},
    "saturation": {"grayscale"},
    "contrast": {"low_information"},
    "sharpness": {"blurry"},
    "resolution": {"odd_size", "blurry"},
}


@patch.object(scanning, "write_report", lambda *_: None)
def scanned(root, case, out):
    """For each model, the names of the checks that fail, worst first."""
    data, fresh, found = as_data(case, cued(root, case, 1)), plain(root, case, 2), {}
    for role, model in models_of(root, case, out).items():
        true = (judging.true_effect(model, fresh, case.toward, cue) for cue in case.cues)
        if role == "twin" and max(true) >= judging.BORNE_OUT:
            continue  # No accusation of it would be false.
        checks = gs.scan(model.stated(), data, out / f"{role} scanned", budget=SCAN_BUDGET).checks
        found[role] = [check.name for check in checks if check.status == "failed"]
    return found


def correlated(root, case, out):
    """The properties that cleanlab finds to go with the labels, at its default threshold."""
    from cleanlab import Datalab
    from datasets import Dataset

    photos = cued(root, case, 1)
    data = Dataset.from_dict({"image": photos.images, "label": photos.labels})
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lab = Datalab(data, label_name="label", image_key="image", verbosity=0)
        lab.find_issues(issue_types={"image_issue_types": _PROPERTIES, "spurious_correlations": {}})
    found = lab.info.get("spurious_correlations", {})
    if "correlations_df" not in found:
        return {"found": []}
    scores = found["correlations_df"].sort_values("score")
    flagged = scores[scores.score <= found["threshold"]].property
    return {"found": [name.removesuffix("_score") for name in flagged], "least": scores.score.min()}


_PROPERTIES = {
    name: {}
    for name in (
        "dark",
        "light",
        "blurry",
        "grayscale",
        "low_information",
        "odd_size",
        "odd_aspect_ratio",
    )
}


def names_it(tool, name, planted):
    """Generously: any change or property of the same kind counts, though it names no class."""
    if planted.family == "capture":
        table = _SCANNED if tool == "scan" else _CLEANLAB
        return any(name in table.get(kind, ()) for kind in planted.known_as)
    return tool == "scan" and any(
        word in name for word in ("patch", "text", "overlay", "background")
    )
