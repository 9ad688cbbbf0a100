"""A GPU's rules, enforced on CPU tensors, so that a machine without one finds their breaches.

It knows the rules below, and nothing of a real device's kernels, memory or speed.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("mps", 0)
_UNCHECKED = ("device", "_parse_to", "_has_compatible_shallow_copy_type", "__set__", "copy_")


def _is_there(value):
    return isinstance(value, Tensor) and hasattr(value.untyped_storage(), "pretended")


def _put_there(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, Tensor):
            if tensor.dtype == torch.float64:
                raise TypeError("MPS has no float64.")
            tensor.untyped_storage().pretended = True
    return result


def _moved(tensor, args, kwargs):
    """What `Tensor.to` does."""
    copy = kwargs.pop("copy", False)
    device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
    there = _is_there(tensor) if device is None else device.type != "cpu"
    if args and isinstance(args[0], Tensor):
        there = _is_there(args[0])
    result = tensor.to(dtype or tensor.dtype, copy=copy or there != _is_there(tensor))
    return _put_there(result) if there else result


class PretendGpu(TorchFunctionMode):
    """Tensors of two devices do not mix, NumPy and CPU generators stay on the CPU, there is no
    float64 (as on MPS), and a division by a number multiplies by its inverse (as on CUDA)."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name in _UNCHECKED:
            return func(*args, **kwargs)
        if name in ("to", "cpu"):
            return _moved(args[0], args[1:] if name == "to" else ("cpu",), kwargs)
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, Tensor)]
        there = any(map(_is_there, tensors))
        if (stated := kwargs.get("device")) is not None:
            result = func(*args, **kwargs | {"device": "cpu"})
            if (torch.device(stated).type != "cpu") == there:
                return _put_there(result) if there else result
            return result.clone() if there else _put_there(result.clone())
        if not there:
            return func(*args, **kwargs)
        if func == Tensor.device.__get__:
            return DEVICE
        if name in ("__getitem__", "__setitem__") and _is_there(args[0]):
            tensors = [one for one in args[2:] if isinstance(one, Tensor)]
        if any(one.ndim and not _is_there(one) for one in tensors):
            raise RuntimeError(f"`{name}` got tensors on two devices.")
        if name in ("numpy", "__array__") or kwargs.get("generator") is not None:
            raise TypeError(f"`{name}` needs the CPU.")
        if name in ("div", "div_") and isinstance(args[1], int | float) and not kwargs:
            func, args = getattr(Tensor, name.replace("div", "mul")), (args[0], 1 / args[1])
        result = func(*args, **kwargs)
        return _put_there(result)
