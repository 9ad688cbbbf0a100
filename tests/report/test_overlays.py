import numpy as np
from PIL import Image

from gapsight.core.answer import Answer, Detection, MaskRuns
from gapsight.report.overlays import with_answer

BLACK = Image.new("RGB", (240, 120))


def drawn(**shapes):
    return np.asarray(with_answer(BLACK, Answer(text="", **shapes)))


def test_a_classifiers_picture_is_left_alone():
    assert with_answer(BLACK, Answer(text="cat")) is BLACK


def test_boxes_are_drawn_where_they_are_at_the_pictures_scale():
    followed = Detection(label="car", score=0.9, box=(20, 40, 60, 100), followed=True)
    other = Detection(label="bus", score=0.8, box=(100, 10, 140, 50))
    pixels = drawn(boxes=(followed, other), missing=(180, 60, 220, 100))
    assert pixels[140, 40].tolist() == [255, 214, 0]
    assert pixels[60, 200].tolist() == [255, 255, 255]
    assert pixels[120, 362].tolist() == [255, 64, 129]
    assert not pixels[90:190, 50:110].any()


def test_a_mask_is_placed_through_a_frame_that_reaches_past_the_photo():
    top_right = MaskRuns(size=(2, 2), runs=(1, 1, 2), frame=(0, -60, 240, 180))
    tinted = drawn(mask=top_right).any(2)
    assert tinted[:60, 300:].all()
    assert not tinted[125:].any()
    assert not tinted[:, :235].any()
