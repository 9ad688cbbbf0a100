"""The time of a last-layer repair of 2 × 100 photos, in bare passes of ResNet-18 at 224 px."""

import shutil
import time

import timm
import torch
from PIL import Image
from safetensors.torch import save_file

import gapsight as gs
from discover.cost import bare_pass, write_photos
from discover.networks import RESNET

_BUILDER = f"""import timm


def build():
    return timm.create_model("{RESNET}", num_classes=2)
"""


def write_model(photos, folder):
    """A ResNet-18 whose last layer tells the classes' mean features apart, badge and all."""
    network, means = timm.create_model(RESNET, pretrained=True, num_classes=2).eval(), []
    prepared = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    classes = sorted(photos.iterdir())
    with torch.no_grad():
        for own in classes:
            images = torch.stack(
                [prepared(Image.open(file)) for file in sorted(own.iterdir())[:24]]
            )
            features = network.forward_head(network.forward_features(images), pre_logits=True)
            means.append(features.mean(0))
        network.fc.weight.copy_(weights := torch.stack(means))
        network.fc.bias.copy_(-weights.square().sum(1) / 2)
    save_file(network.state_dict(), folder / "model.safetensors")
    (folder / "nets.py").write_text(_BUILDER, encoding="utf-8")
    return {
        "source": f"{folder}/nets.py:build",
        "weights": folder / "model.safetensors",
        "labels": [own.name for own in classes],
    }


def main(root, folder):
    """Loading the model counts, and so do the tests before and after, and all the reports."""
    if not (suite := folder / "found/suite.yaml").exists():
        write_photos(root, photos := folder / "photos", 100)
        gs.discover(write_model(photos, folder), photos, suite.parent, only=["overlay"])
    shutil.rmtree(folder / "fixed", ignore_errors=True)
    wall, cpu = time.perf_counter(), time.process_time()
    report = gs.retrain(
        suite, folder / "fixed", method="last-layer", rediscover=False, device="cpu"
    )
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    one_wall, one_cpu = bare_pass()
    print(report.repair.sentence)
    print(f"{wall:.0f} s: {wall / one_wall:,.0f} bare passes, or {cpu / one_cpu:,.0f} by CPU time.")
