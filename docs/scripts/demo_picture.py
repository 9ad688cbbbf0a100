"""Make the README's picture from the demo's output.

gapsight demo && python docs/scripts/demo_picture.py gapsight-demo
"""

import io
import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import gapsight
from gapsight.report.pictures import read_image, with_region

PICTURE = Path(__file__).parents[1] / "images" / "demo.png"
SHOWN = [("colour", "vehicle/motorcycle.png"), ("pattern", "espresso/coffee.png")]
COLOURS = {"gap": "#b3261e", "no_gap_found": "#1a6b3c"}


def draw_row(row, check, finding, folder):
    original, region, worst = (
        read_image(folder, path) for path in (finding.original, finding.region, finding.image)
    )
    verdict = finding.verdict.replace("_", " ").capitalize()
    row.suptitle(f"“{check.statement}”", x=0.008, ha="left", weight="bold")
    panels = [
        (original, f"Original: {finding.before.answer.text}\nLabel: {finding.label}", "black"),
        (with_region(original, region), "The region that may change", "black"),
        (worst, f"Worst image: {finding.after.answer.text}\n{verdict}", COLOURS[finding.verdict]),
    ]
    for axes, (image, caption, colour) in zip(row.subplots(1, 3), panels, strict=True):
        axes.imshow(image)
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_xlabel(caption, color=colour, fontsize=11)


def main(folder):
    results = gapsight.Results.load(folder)
    figure = Figure(figsize=(9, 2.85 * len(SHOWN)), dpi=100, layout="constrained")
    for row, (name, sample) in zip(figure.subfigures(len(SHOWN), hspace=0.1), SHOWN, strict=True):
        (finding,) = (each for each in results[name].findings if each.sample == sample)
        draw_row(row, results[name], finding, results.folder)
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", bbox_inches="tight")
    PICTURE.parent.mkdir(exist_ok=True)
    picture = Image.open(drawn).convert("RGB")
    palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
    picture.quantize(palette=palette).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
