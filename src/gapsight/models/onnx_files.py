"""ONNX files, run by ONNX Runtime as black boxes."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError, one_line
from gapsight.core.fingerprint import Fingerprinted
from gapsight.core.hashing import digest, digest_path
from gapsight.core.reading import Decision
from gapsight.models.declared import read_metadata, read_shape
from gapsight.models.extras import import_extra
from gapsight.models.imagenet import labels_named
from gapsight.models.model import Model
from gapsight.models.moving import SelfMoving

_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}
_CPU = torch.device("cpu")
# A protobuf entry whose key is "location", up to the length of its value.
_EXTERNAL_FILE = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")


class OnnxNetwork(Fingerprinted, SelfMoving):
    """It is pickled as its path, since a session cannot be."""

    def __init__(self, file: Path, device: torch.device = _CPU) -> None:
        self._file, self._session = file, _open(file, device)
        self.device = device if "CUDAExecutionProvider" in self._session.get_providers() else _CPU
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _TYPES:
            listed = ", ".join(f"{one.name} ({one.type})" for one in inputs) or "no input"
            raise InputError(
                f"{file} takes {listed}, and gapsight feeds one image tensor. Wrap the file in a "
                "Python function that supplies the rest."
            )
        (self.input,) = inputs
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._content = digest([digest_path(part) for part in (file, *_external_files(file))])

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxNetwork, (self._file,)

    def on(self, device: torch.device) -> "OnnxNetwork":
        """On the CPU, where ONNX Runtime cannot use `device`."""
        if self.device == _CPU and len(_providers(device)) == 1:
            return self
        return OnnxNetwork(self._file, device)

    def declared(self) -> tuple[list[Decision], list[str] | None]:
        metadata = self._session.get_modelmeta().custom_metadata_map
        return read_metadata(metadata, self._session.get_outputs()[0].shape)

    def fingerprint(self) -> str:
        return self._content

    def __call__(self, inputs: Tensor) -> Any:
        kind = _TYPES[self.input.type]
        values = (inputs.round().clamp(0, 255) if kind is np.uint8 else inputs).detach().cpu()
        outputs = self._session.run(None, {self.input.name: values.numpy().astype(kind)})
        return outputs[0] if len(outputs) == 1 else dict(zip(self._outputs, outputs, strict=True))


def load_onnx(file: Path) -> Model:
    network = OnnxNetwork(file)
    preprocessing, batch = read_shape(file.name, network.input.shape)
    if network.input.type == "tensor(uint8)":
        preprocessing = replace(preprocessing, scale=255)
    known, names = network.declared()
    return Model(
        network,
        name=file.name,
        preprocessing=preprocessing,
        labels=labels_named(names) if names else None,
        known=known,
        batch=batch,
        origin=digest("onnx", network.fingerprint()),
    )


def _runtime() -> Any:
    # The variable is read when the library loads, before the call below could act.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_extra("onnxruntime", "onnx")
    runtime.disable_telemetry_events()
    return runtime


def _providers(device: torch.device) -> list[Any]:
    """Named, so that no provider which calls a remote service is ever chosen."""
    cuda, cpu = "CUDAExecutionProvider", "CPUExecutionProvider"
    if device.type != "cuda" or cuda not in _runtime().get_available_providers():
        return [cpu]
    # Without TF32: one session serves both the search and the verdicts.
    return [(cuda, {"device_id": device.index or 0, "use_tf32": 0}), cpu]


def _open(file: Path, device: torch.device) -> Any:
    runtime = _runtime()
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = torch.get_num_threads()
    # Spinning threads would take the cores from torch, which renders between the calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return runtime.InferenceSession(str(file), options, providers=_providers(device))
    except Exception as error:
        raise InputError(
            f"ONNX Runtime cannot load {file} ({one_line(error)[:300]}). Export it again, and "
            "keep any .data file beside it."
        ) from error


def _external_files(file: Path) -> list[Path]:
    """The files that hold the weights of a model saved in several parts."""
    content, names = file.read_bytes(), set()
    for match in _EXTERNAL_FILE.finditer(content):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
        names.add(os.fsdecode(content[match.end() : match.end() + length]))
    return [file.parent / name for name in sorted(names) if (file.parent / name).is_file()]
