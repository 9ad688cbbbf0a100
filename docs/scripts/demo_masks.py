"""Make the demo's masks: python docs/scripts/demo_masks.py (needs `pip install transformers`).

They are model-labelled. Segment Anything outlines the object in each box below, and a colour
threshold picks the red paint and glaze out of those outlines.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from skimage import color, data
from transformers import SamModel, SamProcessor

MASKS = Path(__file__).parents[2] / "src/gapsight/workflows/demo/masks"
SEGMENTER = "facebook/sam-vit-base"


def outlines(photo, boxes, **prompts):
    """One mask for each box, given as left, top, right and bottom."""
    processor, model = SamProcessor.from_pretrained(SEGMENTER), SamModel.from_pretrained(SEGMENTER)
    inputs = processor(photo, input_boxes=[boxes], return_tensors="pt", **prompts)
    with torch.inference_mode():
        found = model(**inputs, multimask_output=False).pred_masks
    sizes = inputs["original_sizes"], inputs["reshaped_input_sizes"]
    return processor.image_processor.post_process_masks(found, *sizes)[0][:, 0].numpy()


def without_specks(mask, pixels):
    parts, _ = ndimage.label(mask)
    return mask & (np.bincount(parts.ravel())[parts] >= pixels)


def tidy(mask):
    return ~without_specks(~without_specks(mask, 150), 150)


def red(photo, degrees, saturation):
    hue, found_saturation, _ = np.moveaxis(color.rgb2hsv(photo), -1, 0)
    return (np.minimum(hue, 1 - hue) * 360 < degrees) & (found_saturation > saturation)


def cat():
    photo = data.chelsea()
    on_the_cat = [[220, 60], [100, 150], [70, 260], [20, 200], [370, 20], [260, 270], [150, 280]]
    (body,) = outlines(photo, [[0, 0, 402, 299]], input_points=[[on_the_cat]])
    eyes = outlines(photo, [[135, 85, 210, 148], [294, 109, 344, 165]])
    smooth = ndimage.median_filter(ndimage.binary_fill_holes(body), 15)
    return {"subject": tidy(smooth), "colour": np.any(eyes, axis=0)}


def coffee():
    photo = data.coffee()
    saucer, cup, inside, spoon = outlines(
        photo, [[76, 70, 481, 390], [171, 17, 410, 310], [171, 17, 410, 208], [324, 66, 424, 326]]
    )
    subject = ndimage.binary_fill_holes(ndimage.binary_closing(saucer | cup | spoon, iterations=4))
    glaze = subject & ~ndimage.binary_fill_holes(inside) & ~spoon
    return {"subject": tidy(subject), "colour": tidy(glaze)}


def motorcycle():
    photo = data.stereo_motorcycle()[0]
    whole, *panels = outlines(
        photo,
        [[92, 75, 686, 452], [325, 152, 485, 248], [110, 203, 350, 283], [535, 264, 645, 318]],
    )
    painted = np.any(panels, axis=0)
    near = ndimage.binary_dilation(painted, iterations=6) & (whole | painted)
    return {"subject": tidy(whole | painted), "colour": tidy(near & red(photo, 16, 0.35))}


if __name__ == "__main__":
    for make in (cat, coffee, motorcycle):
        for name, mask in make().items():
            (MASKS / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(mask).save(MASKS / name / f"{make.__name__}.png", optimize=True)
