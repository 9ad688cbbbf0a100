import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from skimage import data
from torchvision.transforms.functional import to_tensor

import gapsight as gs

PHOTO = data.chelsea()[:, :400]


def fed(photo, real, **fields):
    """What the network receives."""
    received = []

    def network(array):
        received.append(array)
        return np.zeros((len(array), 2))

    model, images = gs.load_model(network, numpy=True, **fields), to_tensor(photo.copy())[None]
    model.judge(images, 255) if real else model.forward(model.preprocessing(images, 255))
    return received[-1][0]


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize("photo", [PHOTO, PHOTO[:, :131], PHOTO[:41, :30]])
def test_a_yolo_pipeline_equals_opencvs(photo, real):
    ratio = min(96 / photo.shape[0], 128 / photo.shape[1])
    height, width = (round(side * ratio) for side in photo.shape[:2])
    small = cv2.resize(cv2.cvtColor(photo, cv2.COLOR_RGB2BGR), (width, height))
    top, left = (96 - height) // 2, (128 - width) // 2
    borders = top, 96 - height - top, left, 128 - width - left
    wanted = cv2.copyMakeBorder(small, *borders, cv2.BORDER_CONSTANT, value=(114,) * 3)
    found = fed(photo, real, letterbox=(96, 128), bgr=True, scale=255, channels_last=True)
    np.testing.assert_allclose(found, wanted, atol=1.001)


@pytest.mark.parametrize("real", [True, False])
def test_a_letterbox_may_be_pillows_and_lie_top_left(real):
    padded = ImageOps.pad(Image.fromarray(PHOTO), (64, 64), color=(9, 9, 9), centering=(0, 0))
    found = fed(PHOTO, real, letterbox=64, fill=9, align="top_left", interpolation="bicubic")
    np.testing.assert_allclose(found, to_tensor(padded), atol=1.001 / 255)


def test_the_frame_of_a_letterbox_reaches_past_the_photo():
    preprocessing = gs.load_model(len, letterbox=100).preprocessing
    assert preprocessing.frame((100, 200)) == (0, -50, 200, 150)
    assert "letterbox to 100 × 100" in preprocessing.describe()


def test_caffe_means_are_in_the_networks_order_and_range():
    mean = (103.9, 116.8, 123.7)
    found = fed(PHOTO, True, bgr=True, scale=255, mean=mean, channels_last=True)
    np.testing.assert_allclose(found, PHOTO[..., ::-1] - np.array(mean), atol=1e-4)


def test_one_channel_is_the_photos_grey():
    grey = to_tensor(Image.fromarray(PHOTO).convert("L"))
    torch.testing.assert_close(torch.tensor(fed(PHOTO, True, channels=1)), grey, atol=0.003, rtol=0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"mean": 128}, "scale: 255"),
        ({"letterbox": 64, "resize": 64}, "own resizing"),
        ({"fill": 0}, "needs `letterbox`"),
        ({"outputs": "yolov8", "task": "regression"}, "detector's output"),
        ({"nms": 0.5}, "Only raw YOLO"),
        ({"box_format": "xywh", "task": "segmentation"}, "Only a detector"),
        ({"channels": 1, "bgr": True}, "three channels"),
    ],
)
def test_fields_that_contradict_each_other_are_refused(fields, message):
    with pytest.raises(gs.InputError, match=message):
        gs.load_model(len, **fields)
