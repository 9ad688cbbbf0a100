"""Make the README's picture from the demo's output.

gapsight demo && python docs/scripts/demo_picture.py gapsight-demo
"""

import io
import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import gapsight
from gapsight.report.pictures import read_image

PICTURE = Path(__file__).parents[1] / "images" / "demo.png"
SAMPLES = ["espresso/coffee.png", "cat/cat.png"]
CHECKS = {"watermark": "A Chinese watermark", "watermark control": "Its control, in Latin letters"}
COLOURS = {"gap": "#b3261e", "no_gap_found": "#1a6b3c"}


def draw_row(row, results, sample):
    findings = [next(f for f in results[name].findings if f.sample == sample) for name in CHECKS]
    panels = [(findings[0].original, f"{findings[0].before.answer.text}\n", "black")]
    for finding in findings:
        verdict = finding.verdict.replace("_", " ").capitalize()
        panels.append(
            (finding.image, f"{finding.after.answer.text}\n{verdict}", COLOURS[finding.verdict])
        )
    for axes, (path, caption, colour) in zip(row, panels, strict=True):
        axes.imshow(read_image(results.folder, path))
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_xlabel(caption, color=colour, fontsize=9.5)


def main(folder):
    results = gapsight.Results.load(folder)
    figure = Figure(figsize=(10, 2.85 * len(SAMPLES)), dpi=100, layout="constrained")
    rows = figure.subplots(len(SAMPLES), 3)
    for row, sample in zip(rows, SAMPLES, strict=True):
        draw_row(row, results, sample)
    for axes, title in zip(rows[0], ["The photo", *CHECKS.values()], strict=True):
        axes.set_title(title, weight="bold", fontsize=11)
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", bbox_inches="tight")
    PICTURE.parent.mkdir(exist_ok=True)
    picture = Image.open(drawn).convert("RGB")
    palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
    picture.quantize(palette=palette).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
