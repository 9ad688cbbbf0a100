"""The command line of the study."""

import json
from argparse import ArgumentParser, ArgumentTypeError
from dataclasses import asdict
from pathlib import Path

import gapsight as gs

from . import imagenet, mnist
from .plots import plot
from .tables import write_csv, write_markdown
from .weights import LENETS


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    given = parser.parse_args(arguments)
    given.out = (given.out or Path("benchmarks", "out", "deepgauge", given.part)).absolute()
    given.out.mkdir(parents=True, exist_ok=True)
    part, grids = mnist if given.part == "mnist" else imagenet, []
    try:
        for grid in part.grids(given, device=given.device, workers=given.workers):
            grids.append(grid)
            (given.out / "study.json").write_text(json.dumps([*map(asdict, grids)], indent=1))
            print(f"Measured {grid.model}.", flush=True)
    except gs.InputError as error:
        parser.exit(2, f"{error}\n")
    write_csv(grids, given.out / "study.csv")
    tables = given.tables or given.out / "study.md"
    write_markdown(grids, tables)
    plot(grids, given.out / "study.png")
    print(f"The tables are in {tables}, and the plots in {given.out / 'study.png'}.")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("write a whole number, 1 or more")
    return int(text)


def _parser() -> ArgumentParser:
    shared = ArgumentParser(add_help=False)
    shared.add_argument("--out", type=Path, help="default: benchmarks/out/deepgauge/PART")
    shared.add_argument("--tables", type=Path, help="default: study.md, in --out")
    shared.add_argument(
        "--limit", type=_count, help="test so many; for imagenet, by default a fifth"
    )
    shared.add_argument("--profile-limit", type=_count, help="profile only this many images")
    shared.add_argument("--cw-steps", type=_count, default=120, help="default: %(default)s")
    shared.add_argument("--device", default="auto")
    shared.add_argument("--workers", type=_count, help="worker processes")

    parser = ArgumentParser(
        "python -m benchmarks.deepgauge", description="Run the DeepGauge study."
    )
    parts = parser.add_subparsers(dest="part", required=True)

    digits = parts.add_parser("mnist", parents=[shared], help="the three LeNets")
    digits.add_argument("folder", type=Path, help="MNIST's four IDX files")
    digits.add_argument("--weights", type=Path, help="DeepXplore's Model1.h5 to Model3.h5")
    digits.add_argument("--epochs", type=_count, default=3, help="of training, without --weights")
    digits.add_argument("--models", nargs="+", choices=LENETS, default=list(LENETS))
    digits.add_argument("--slow-limit", type=_count, help="run JSMA and CW on this many images")

    photos = parts.add_parser("imagenet", parents=[shared], help="any classifier of photos")
    photos.add_argument("model", help="such as timm:resnet50.a1_in1k")
    photos.add_argument("images", type=Path, nargs="+", help="folders with one for each class")
    photos.add_argument("--profile", type=Path, help="training images; default: the untested rest")
    photos.add_argument("--jsma-steps", type=_count, default=100, help="default: %(default)s")
    photos.add_argument("--jsma-pairs", type=_count, help="a step; default: 37 at 224 px")
    photos.add_argument("--bim-steps", type=_count, default=10, help="default: %(default)s")
    return parser
