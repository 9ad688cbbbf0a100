"""Weights for the three LeNets: DeepXplore's, read from its Keras files, or newly trained."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn

import gapsight as gs

LENETS = {"LeNet-1": "Model1.h5", "LeNet-4": "Model2.h5", "LeNet-5": "Model3.h5"}

_BATCH = 128


def source_of(name: str) -> str:
    return f"{Path(__file__).resolve().parents[1] / 'lenets.py'}:lenet{name[-1]}"


def convert(name: str, folder: Path, file: Path) -> None:
    """Save DeepXplore's weights for this LeNet in PyTorch's layout."""
    import h5py

    keras, network = folder / LENETS[name], _untrained(name)
    layers = [layer for layer in network if isinstance(layer, nn.Conv2d | nn.Linear)]
    try:
        with h5py.File(keras) as stored, torch.no_grad():
            groups = [stored[layer] for layer in stored.attrs["layer_names"]]
            weighted = [group for group in groups if len(group.attrs["weight_names"])]
            for layer, group in zip(layers, weighted, strict=True):
                kernel, bias = (torch.from_numpy(group[w][()]) for w in group.attrs["weight_names"])
                if layer is layers[2]:
                    # Keras flattens rows, columns, channels; PyTorch puts the channels first.
                    kernel = kernel.unflatten(0, (-1, layers[1].out_channels)).transpose(0, 1)
                    kernel = kernel.flatten(0, 1)
                weight = kernel.permute(3, 2, 0, 1) if kernel.ndim == 4 else kernel.T
                layer.load_state_dict({"weight": weight, "bias": bias})
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise gs.InputError(
            f"{keras} does not hold DeepXplore's {name}. Give the folder with "
            f"{', '.join(LENETS.values())}, or leave --weights out to train new ones."
        ) from error
    save_file(network.state_dict(), file)


def train(name: str, data, epochs: int, file: Path) -> None:
    samples = data.read(range(len(data)))
    images = torch.stack([sample.image for sample in samples])
    labels = torch.tensor([int(sample.label) for sample in samples])
    network, order = _untrained(name).train(), torch.Generator().manual_seed(0)
    optimiser = torch.optim.Adam(network.parameters(), lr=2e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(images), generator=order).split(_BATCH):
            optimiser.zero_grad()
            F.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimiser.step()
    save_file(network.state_dict(), file)


def _untrained(name: str) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = gs.load_model(source_of(name)).module
        for layer in network:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.reset_parameters()
    return network.requires_grad_()
