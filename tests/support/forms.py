"""One small network, saved in each of the forms that people ship."""

import os
import warnings

import numpy as np
import torch
from torch import nn

SIZE = (12, 18)


def network():
    with torch.random.fork_rng():
        torch.manual_seed(3)
        layers = [nn.Conv2d(3, 6, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
        net = nn.Sequential(*layers, nn.Linear(6, 4)).eval().requires_grad_(False)
    net[4].weight *= 12
    return net


def as_function(net):
    """The same sums in NumPy. It fails on a tensor."""
    kernel, bias, weight, offset = (p.numpy() for p in net.parameters())

    def predict(images):
        windows = np.lib.stride_tricks.sliding_window_view(images.astype("f4"), (3, 3), (2, 3))
        features = np.einsum("nchwij,ocij->nhwo", windows, kernel) + bias
        return np.maximum(features, 0).mean((1, 2)) @ weight.T + offset

    return predict


def save_onnx(module, file, example, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, (example,), file, dynamo=False, **options)
    return file


def import_keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    return keras


def as_keras(net):
    keras = import_keras()
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((*SIZE, 3)),
            layers.Conv2D(6, 3, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(4, activation="softmax"),
        ]
    )
    kernel, bias, weight, offset = (p.numpy() for p in net.parameters())
    model.set_weights([kernel.transpose(2, 3, 1, 0), bias, weight.T, offset])
    return model


def save_all(folder):
    """The sources of every form, by name."""
    net = network()
    as_keras(net).save(folder / "net.keras")
    torch.export.save(torch.export.export(net, (torch.zeros(3, 3, *SIZE),)), folder / "net.pt2")
    return {
        "torch": net,
        "onnx": save_onnx(net, folder / "net.onnx", torch.zeros(1, 3, *SIZE)),
        "keras": folder / "net.keras",
        "pt2": folder / "net.pt2",
        "function": as_function(net),
    }
