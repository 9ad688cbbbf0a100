"""Programs saved by `torch.export`."""

import copyreg
import logging
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node

from gapsight.core.errors import InputError, one_line
from gapsight.core.hashing import digest, digest_path
from gapsight.models.declared import read_shape
from gapsight.models.model import Model


def load_exported(file: Path) -> Model:
    log = logging.getLogger("torch.export")
    level = log.level
    log.setLevel(logging.ERROR)  # It logs a traceback for a file that it cannot read.
    try:
        program = torch.export.load(file)
    except Exception as error:
        raise InputError(
            f"{file} cannot be loaded ({one_line(error)[:200]}). Save it with torch.export.save, "
            "from a version of torch no newer than this one."
        ) from error
    finally:
        log.setLevel(level)
    names = program.graph_signature.user_inputs
    if len(names) != 1:
        raise InputError(f"{file} takes {len(names)} inputs. Export it with the images alone.")
    if any(map(_trains, program.graph.nodes)):
        raise InputError(
            f"{file} was exported in training mode, which cannot be undone. Call model.eval(), "
            "then export it again."
        )
    (images,) = (node for node in program.graph.nodes if node.name == names[0])
    preprocessing, batch = read_shape(file.name, images.meta["val"].shape)
    module = program.module().requires_grad_(False)
    # Its hooks cannot be pickled, so it travels as its path. Each graph has a class of its own.
    copyreg.pickle(type(module), lambda _: (_module_in, (file,)))
    return Model(
        module,
        name=file.name,
        preprocessing=preprocessing,
        batch=batch,
        origin=digest("pt2", digest_path(file)),
    )


def _module_in(file: Path) -> Any:
    return load_exported(file).network


def _trains(node: Node) -> bool:
    """Whether this is dropout or batch normalisation, fixed in training mode."""
    schema = getattr(node.target, "_schema", None)
    if schema is None:
        return False
    names = (argument.name for argument in schema.arguments)
    given = {**dict(zip(names, node.args, strict=False)), **node.kwargs}
    drops = given.get("train") is True and bool(given.get("p"))
    return drops or (given.get("training") is True and given.get("running_mean") is not None)
