"""bfloat16 for every network of the benchmark, which is quicker on a CPU that has it."""

import torch
from torch import nn

from discover import networks
from gapsight.cues import witness
from gapsight.models.features import dino
from gapsight.regions import part


def use_bfloat16():
    """For the rest of the process. Training, edits and statistics stay in float32."""
    for helper in dino(part._SIDE, None), witness.load_witness()[0].vision_model:
        _halved(helper)
    part.patch_tokens, witness.embedded = _cast(part.patch_tokens), _cast(witness.embedded)
    fused = networks.fused
    networks.fused = lambda network: _cast(_halved(fused(network)))


def _halved(network):
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layer.bfloat16()
    return network


def _cast(function):
    def call(*given):
        with torch.autocast("cpu", torch.bfloat16):
            return function(*given).float()

    return call
