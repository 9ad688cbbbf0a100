"""Quantise ResNet-18 to int8 with ONNX Runtime, and compare it with the float model.

    PYTHONPATH=benchmarks python -m gate.int8 REFERENCE_DATA

It calibrates on photos of `imagenet`, and tests on those of `imagenette`. Both models are ONNX
files under one suite, so they get the same preprocessing and the same pictures.
"""

import argparse
import contextlib
import io
from pathlib import Path

import timm
import torch
import yaml
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from PIL import Image

import gapsight as gs
from gapsight.workflows.compare.terminal import print_comparison

RESULT = Path(__file__).parents[1] / "results/gate_int8.txt"
NETWORK = "resnet18.a1_in1k"
CALIBRATION_PHOTOS = 32
CHECK = {"kind": "sweep", "name": "weather", "changes": ["fog", "blur"]}


class Photos(CalibrationDataReader):
    def __init__(self, files, transform):
        self.inputs = (transform(Image.open(file).convert("RGB"))[None].numpy() for file in files)

    def get_next(self):
        return next(({"images": one} for one in self.inputs), None)


def export(photos, out):
    network = timm.create_model(NETWORK, pretrained=True).eval()
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, 224, 224),),
        out / "float.onnx",
        input_names=["images"],
        dynamic_axes={"images": {0: "batch"}},
        dynamo=False,
    )
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    files = sorted(photos.glob("*/*"))[::3][:CALIBRATION_PHOTOS]
    quantize_static(
        out / "float.onnx",
        out / "int8.onnx",
        Photos(files, transform),
        per_channel=True,
        activation_type=QuantType.QUInt8,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("gapsight-out/gate"))
    parser.add_argument("--samples", type=int, default=600)
    parser.add_argument("--levels", type=int, default=3)
    given = parser.parse_args()
    check = CHECK | {"samples": given.samples, "levels": given.levels}
    out, photos = given.out.absolute(), given.data.absolute()
    out.mkdir(parents=True, exist_ok=True)
    if not (out / "int8.onnx").exists():
        export(photos / "imagenet", out)
    runs = []
    for name in ("float", "int8"):
        model = {
            "source": f"{name}.onnx",
            "labels": "imagenet",
            "outputs": "logits",
            "resize": 235,
            "crop": 224,
            "interpolation": "bicubic",
            "mean": [0.485, 0.456, 0.406],
            "std": [0.229, 0.224, 0.225],
        }
        suite = {"model": model, "data": str(photos / "imagenette"), "checks": [check]}
        (out / f"{name}.yaml").write_text(yaml.safe_dump(suite))
        runs.append(gs.run(out / f"{name}.yaml", out / name))
    comparison = gs.compare(*runs, html=out / "int8/comparison.html")
    with contextlib.redirect_stdout(io.StringIO()) as said:
        print_comparison(comparison)
    lines = said.getvalue().replace(f"{out}/", "").splitlines()
    lines.insert(0, f"With --samples {given.samples} --levels {given.levels}")
    text = "".join(f"{line.rstrip()}\n" for line in lines)
    print(text)
    RESULT.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
