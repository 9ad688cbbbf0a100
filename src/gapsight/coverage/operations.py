"""What a torch function does, as far as counting layers goes."""

from typing import Literal

from torch import Tensor

Role = Literal[
    "convolution",
    "dense",
    "bias",
    "normalisation",
    "activation",
    "softmax",
    "addition",
    "pooling",
    "module",
]

WEIGHTED = ("convolution", "dense")

ADDITIONS = {"add", "iadd", "radd"}
PRODUCTS = {"mul", "imul", "rmul", "multiply"}
MATRIX_PRODUCTS = {"matmul", "mm", "bmm", "einsum"}
RESHAPES = {"view", "reshape", "view_as", "reshape_as", "unsafe_view"}
COPIES = {"contiguous", "clone", "to", "float", "dropout", "reshape", "flatten", "sub", "subtract"}
"""Besides views, these may lie between a layer and the step that directly follows it."""
PROPOSALS = {"nms", "roi_align", "roi_pool"}
"""After these, a row is one of a varying number of boxes."""

_DENSE = {"linear", "addmm", "multi_head_attention_forward"}
_ACTIVATIONS = {
    *("relu", "relu6", "leaky_relu", "prelu", "rrelu", "elu", "selu", "celu", "gelu", "glu"),
    *("silu", "mish", "hardswish", "softplus", "softsign"),
    *("sigmoid", "hardsigmoid", "tanh", "hardtanh"),
}


def role_by_name(function: str) -> Role | None:
    """The role of a function, where its name alone tells."""
    if function.startswith("conv") or function == "deform_conv2d":
        return "convolution"
    if function in _DENSE:
        return "dense"
    if function in _ACTIVATIONS:
        return "activation"
    if function in ("softmax", "log_softmax"):
        return "softmax"
    if any(f"{kind}_norm" in function for kind in ("batch", "layer", "group", "instance", "rms")):
        return "normalisation"
    return "pooling" if "_pool" in function and "roi" not in function else None


def is_view(output: Tensor, source: Tensor) -> bool:
    return output is source or (output._base is not None and output._base is _base(source))


def follow_channels(function: str, source: Tensor, axis: int, output: Tensor) -> int | None:
    """The axis of `output` that holds the channels which `source` has along `axis`."""
    if output.ndim < 2 or function in MATRIX_PRODUCTS:
        return None
    alike = [k for k in range(output.ndim) if output.shape[k] == source.shape[axis]]
    if is_view(output, source):
        # Strides tell the channels from a side of the same length.
        if same := [k for k in alike if output.stride(k) == source.stride(axis)]:
            return axis if axis in same else same[-1]
        if output.stride() == source.stride():
            return axis
    elif output.ndim == source.ndim and function not in RESHAPES:
        return axis
    if output.ndim == 2:
        return 1
    from_end = output.ndim - source.ndim + axis
    return next((k for k in (from_end, axis, *alike) if k in alike and k), None)


def _base(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base
