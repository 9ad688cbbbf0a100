"""Helper models, which describe pictures and are never under test: loading, and DINOv2."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from gapsight.models.extras import import_extra
from gapsight.models.hugging_face import quiet_loading
from gapsight.models.weights import downloading

DINO = "facebook/dinov2-small"
PATCH = 14

_WEIGHTS = "model.safetensors"
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_BATCH = 8
_TIMM_NAMES = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "attention.attention": "attn",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


def fetch_weights(repo: str, purpose: str) -> Path:
    """A hub model's weights. If they are not cached, the download is named before it starts.

    `purpose` follows the model's name in that notice: `to find the foreground`.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repo, _WEIGHTS), str):
        return Path(cached)
    print(f"Downloading {repo} from Hugging Face, {purpose}.", file=sys.stderr, flush=True)
    with downloading(repo):
        return Path(hf_hub_download(repo, _WEIGHTS))


def load_pretrained(repo: str, loader: str, purpose: str) -> Any:
    """What the `transformers` class named `loader` reads from a hub repository."""
    transformers = import_extra("transformers", "hf")
    fetch_weights(repo, purpose)
    with quiet_loading(transformers, repo, local=False):
        return getattr(transformers, loader).from_pretrained(repo, trust_remote_code=False)


def dino_weights() -> Path:
    return fetch_weights(DINO, "to find the objects and parts in photos (88 MB)")


@cache
def dino(side: int, device: torch.device | None = None) -> Any:
    """DINOv2-small (Oquab et al. 2023) in timm's layers, so that it needs no extra."""
    import timm
    from timm.layers.pos_embed import resample_abs_pos_embed

    state = _in_timm_names(load_file(dino_weights()))
    # As in training. timm's default, with antialiasing, gives other tokens.
    cells = [side // PATCH] * 2
    state["pos_embed"] = resample_abs_pos_embed(state["pos_embed"], cells, antialias=False)
    with torch.device("meta"):
        network: nn.Module = timm.create_model("vit_small_patch14_dinov2", img_size=side)
    network.load_state_dict(state, assign=True)
    return network.eval().requires_grad_(False).to(device)


def dino_input(image: Tensor, side: int) -> Tensor:
    """(1, 3, side, side): a (C, H, W) image in [0, 1], resized and normalised."""
    fitted = F.interpolate(image[None], (side, side), mode="bilinear", antialias=True)
    mean, std = (image.new_tensor(values).view(3, 1, 1) for values in (_MEAN, _STD))
    return (fitted - mean) / std


@torch.no_grad()
def patch_tokens(
    images: Sequence[Tensor], side: int = 224, device: torch.device | None = None
) -> Tensor:
    """(N, side / 14, side / 14, 384), on the CPU. Each whole image is resized to the square."""
    network, cells, tokens = dino(side, device), side // PATCH, []
    for start in range(0, len(images), _BATCH):
        batch = [dino_input(one, side) for one in images[start : start + _BATCH]]
        tokens.append(network.forward_features(torch.cat(batch).to(device or "cpu"))[:, 1:].cpu())
    return torch.cat(tokens).view(len(images), cells, cells, -1)


@torch.no_grad()
def tokens_and_attention(image: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """One image's patch tokens, (P, 384), and the class token's last attention to them, (6, P)."""
    network, projected = dino(side, None), []
    last = network.blocks[-1].attn
    with last.qkv.register_forward_hook(lambda _, __, output: projected.append(output[0])):
        tokens = network.forward_features(dino_input(image, side))[0]
    queries, keys, _ = projected[0].view(len(tokens), 3, last.num_heads, -1).unbind(1)
    attention = (torch.einsum("hd,phd->hp", queries[0], keys) * last.scale).softmax(1)
    return tokens[1:], attention[:, 1:]


def _in_timm_names(published: dict[str, Tensor]) -> dict[str, Tensor]:
    state = {}
    for name, tensor in published.items():
        for theirs, ours in _TIMM_NAMES.items():
            name = name.replace(theirs, ours)
        state[name] = tensor
    del state["mask_token"]
    for name in [name for name in state if ".query." in name]:
        parts = [state.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        state[name.replace("query", "qkv")] = torch.cat(parts)
    return state
