"""DETR on COCO photos: the clean mAP beside pycocotools', and curves for fog, blur and night.

    python benchmarks/sweep_detr.py COCO_FOLDER WORK_FOLDER [clean] [curves]

COCO_FOLDER holds `images/` and `instances.json`. Finished work in WORK_FOLDER is reused.
"""

import argparse
import json
from pathlib import Path

import torch
from matplotlib.figure import Figure
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import gapsight as gs
from gapsight.report.exports.table import write_csv
from gapsight.results import SweepResult

NAME = "facebook/detr-resnet-50"
ROOT = Path(__file__).parents[1]
CHANGES = [
    {"kind": "fog", "density": 0.9},
    {"kind": "blur", "sigma": 0.009},
    {"kind": "night", "stops": 6},
]


def run(coco: Path, out: Path, model: object, limit: int | None = None, **check: object):
    data = {"images": coco / "images", "coco": coco / "instances.json", "limit": limit}
    checks = [gs.Sweep(name="weather", **check)]
    return gs.run(gs.Suite(model=model, data=data, checks=checks), out)


def own_detections(truth: COCO, coco: Path) -> list[dict[str, object]]:
    """As the model's card has it, with nothing of gapsight."""
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    processor = AutoImageProcessor.from_pretrained(NAME)
    model, found = AutoModelForObjectDetection.from_pretrained(NAME).eval(), []
    for number, entry in truth.imgs.items():
        photo = Image.open(coco / "images" / entry["file_name"]).convert("RGB")
        with torch.no_grad():
            outputs = model(**processor(images=photo, return_tensors="pt"))
        (said,) = processor.post_process_object_detection(outputs, 0, [photo.size[::-1]])
        columns = (said[name].tolist() for name in ("boxes", "labels", "scores"))
        for (left, top, right, bottom), label, score in zip(*columns, strict=True):
            box = [left, top, right - left, bottom - top]
            found.append({"image_id": number, "category_id": label, "bbox": box, "score": score})
    return found


def clean(coco: Path, work: Path) -> None:
    truth, file = COCO(coco / "instances.json"), work / "transformers.json"
    truth.dataset.setdefault("info", {})
    if not file.is_file():
        file.write_text(json.dumps(own_detections(truth, coco)))
    evaluation = COCOeval(truth, truth.loadRes(str(file)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    # Only the clean score is wanted. With two draws, a picture that is unaltered costs no pass.
    idle = {"changes": {"kind": "noise", "sigma": 1e-6}, "levels": 1, "draws": 2}
    ours = run(coco, work / "clean", f"hf:{NAME}", **idle, health_check=False)["weather"].clean
    for name, place in (("map", 0), ("map50", 1), ("mar", 8)):
        print(f"{name}: gapsight {ours[name]:.5f}, pycocotools {evaluation.stats[place]:.5f}")


def halve_precision(detr: torch.nn.Module) -> None:
    """Run its ResNet in bfloat16, which a recent CPU does much faster."""
    resnet = detr.model.backbone.model.to(torch.bfloat16, memory_format=torch.channels_last)
    resnet.register_forward_pre_hook(lambda _, given: given[0].bfloat16())
    resnet.register_forward_hook(lambda _, given, maps: [maps[-1].float()])
    detr.register_forward_pre_hook(lambda _, given: tuple(one.float() for one in given))


def curves(coco: Path, work: Path, side: int, bfloat16: bool, limit: int | None) -> None:
    model = gs.load_model(f"hf:{NAME}", resize=side)
    if bfloat16:
        halve_precision(
            next(one for one in model.module.modules() if hasattr(one, "bbox_predictor"))
        )
    draw(run(coco, work / "curves", model, limit, changes=CHANGES, levels=3)["weather"])


def draw(result: SweepResult) -> None:
    print(result.clean, *result.curve_lines(), sep="\n")
    rows = [row for row in result.rows() if row["class"] is None]
    write_csv(ROOT / "benchmarks/results/sweep_detr.csv", list(rows[0])[1:], rows)
    figure = Figure(figsize=(10, 5), layout="constrained")
    axes = figure.subplots(2, len(result.curves), sharey="row", sharex="col")
    for (above, below), curve in zip(axes.T, result.curves, strict=True):
        levels, places = [result.unchanged, *curve.points], range(len(curve.points) + 1)
        above.plot([one.scores["map"] for one in levels], "o-", color="black")
        ends = zip(*(one.intervals["map"] for one in levels), strict=True)
        above.fill_between(places, *ends, color="black", alpha=0.1, linewidth=0)
        above.axhline(0.9 * result.clean["map"], color="firebrick", linestyle="--", linewidth=1)
        above.set_title(curve.change)
        for size, own in result.unchanged.by_size.items():
            recall = [one.by_size[size].scores["recall"] for one in levels]
            below.plot(recall, "o-", label=f"{size} ({own.count})")
        ticks = [point.text.removeprefix(f"{curve.unit} ") for point in curve.points]
        below.set_xticks(places, ["none", *ticks])
        below.set_xlabel(curve.unit)
    axes[0, 0].set(ylabel="mAP, with 95% interval", ylim=(0, None))
    axes[1, 0].set(ylabel="recall, by object size", ylim=(0, 1))
    axes[1, -1].legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(ROOT / "docs/images/sweep_detr.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=["clean", "curves"])
    parser.add_argument("--side", type=int, default=800, help="the short side, for the curves")
    parser.add_argument("--bfloat16", action="store_true", help="for the curves")
    parser.add_argument("--limit", type=int, help="how many photos the curves take")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    if "clean" in options.parts:
        clean(options.coco, options.work)
    if "curves" in options.parts:
        curves(options.coco, options.work, options.side, options.bfloat16, options.limit)


if __name__ == "__main__":
    main()
