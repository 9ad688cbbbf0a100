"""Models and photos in which nobody planted anything."""

from PIL import Image

import gapsight as gs
from discover.cases import Case, Photos
from discover.networks import trained

STOCK = "timm:resnet18.a1_in1k"


def stock_on(folder):
    return lambda root, out: gs.discover(STOCK, root / folder, out)


def wolf_model(root):
    files = sorted((root / "wolves/train").glob("*/*"))
    images = [Image.open(file).convert("RGB") for file in files]
    photos = Photos(images, [int(file.parent.name == "wolf") for file in files], [])
    return trained(Case("", (), labels=("husky", "wolf")), photos)


def wolves(root, out, **options):
    """Trained and examined on `train`, as a user with one folder would."""
    return gs.discover(wolf_model(root).stated(), root / "wolves/train", out, **options)


RUNS = {"wolves": wolves, "imagenet": stock_on("imagenet"), "imagenette": stock_on("imagenette")}


def examine(root, name, out):
    (check,) = RUNS[name](root, out).checks
    kept = {"id", "verdict", "sentence"}
    cues = [cue.model_dump(include=kept) for cue in check.cues]
    return {"case": name, "summary": check.summary, "passes": check.passes, "cues": cues}
