"""Measure a module in eval mode, and leave it as it was found."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import nn


@contextmanager
def plain_autograd() -> Iterator[None]:
    """Undo the caller's `inference_mode` and `autocast`, which break gradients and small steps."""
    with ExitStack() as stack:
        wanted = torch.is_grad_enabled()
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.set_grad_enabled(wanted))
        for device in ("cpu", "cuda", "mps"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute float32 as float32. By default, CUDA's convolutions keep 10 of its 23 bits (TF32)."""
    backends: Any = torch.backends
    settings = [backends.mkldnn.matmul, backends.mkldnn.conv]
    if torch.cuda.is_available():
        settings += [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    lowered = [one for one in settings if one.fp32_precision in ("tf32", "bf16")]
    with ExitStack() as stack:
        for setting in lowered:
            stack.callback(setattr, setting, "fp32_precision", setting.fp32_precision)
        # torch's older switches raise once they disagree with these, and a model may read them.
        with suppress(RuntimeError):
            if lowered and backends.cudnn.allow_tf32:
                stack.callback(setattr, backends.cudnn, "allow_tf32", True)
                backends.cudnn.allow_tf32 = False
        with suppress(RuntimeError):
            if (before := torch.get_float32_matmul_precision()) != "highest":
                stack.callback(torch.set_float32_matmul_precision, before)
                torch.set_float32_matmul_precision("highest")
        for setting in lowered:
            setting.fp32_precision = "ieee"
        yield


@contextmanager
def eval_mode(network: object) -> Iterator[None]:
    """Put `network` in eval mode if it is a module. Its modes and buffers return afterwards."""
    modules = list(network.modules()) if isinstance(network, nn.Module) else []
    # A frozen TorchScript module has no mode.
    training = [module for module in modules if getattr(module, "training", False)]
    with plain_autograd():
        buffers = [
            (module, name, buffer, buffer.detach().clone())
            for module in modules
            for name, buffer in module.named_buffers(recurse=False)
        ]
        # Not through `eval()`, which exported programs refuse and some modules override.
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True
            for module, name, buffer, saved in buffers:
                if getattr(module, name) is not buffer:
                    setattr(module, name, buffer)
                if not torch.equal(buffer, saved):
                    buffer.data = saved
