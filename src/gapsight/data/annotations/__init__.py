"""The objects in each image, from COCO, YOLO or LabelMe files."""

from gapsight.core.errors import at_field
from gapsight.data.annotations.coco import read_coco
from gapsight.data.annotations.labelme import read_labelme
from gapsight.data.annotations.shapes import Drawings
from gapsight.data.annotations.yolo import read_yolo
from gapsight.data.listing import Listing
from gapsight.data.options import Options


def read_annotations(images: Listing, options: Options) -> Drawings | None:
    if options.coco:
        with at_field("coco"):
            return read_coco(options.coco, images, options.limit)
    if options.yolo:
        return read_yolo(options.yolo, images, options.class_names, options.limit)
    if options.labelme:
        with at_field("labelme"):
            return read_labelme(options.labelme, images, options.limit)
    return None
