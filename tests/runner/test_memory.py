import pytest
import torch

import gapsight as gs
from support.small import StrongestChannel, flat_images, run_check


def short_of_memory(most):
    def refuse_large(images):
        if len(images) > most and images.requires_grad:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return images

    return StrongestChannel(before=refuse_large)


def test_the_batch_is_halved_until_it_fits():
    images = flat_images([0.8, 0.2, 0.2], 12)
    tight, _ = run_check(short_of_memory(3), images, change="hue")
    roomy, _ = run_check(short_of_memory(1000), images, change="hue")
    assert [(f.verdict, f.words) for f in tight.findings] == [
        (f.verdict, f.words) for f in roomy.findings
    ]


def test_too_little_memory_for_one_image_is_said_plainly():
    def never(images):
        if images.std() == 0:
            raise MemoryError
        return images

    with pytest.raises(gs.InputError, match="One image at a time"):
        run_check(StrongestChannel(before=never), flat_images([0.5, 0.5, 0.5]), change="hue")
