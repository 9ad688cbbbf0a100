"""The objects in each image, from COCO, YOLO or LabelMe files."""

from gapsight.core.errors import at_field
from gapsight.data.annotations.coco import read_coco
from gapsight.data.annotations.labelme import read_labelme
from gapsight.data.annotations.shapes import Drawings
from gapsight.data.annotations.yolo import read_yolo
from gapsight.data.faults import within_memory
from gapsight.data.listing import Listing
from gapsight.data.options import Options

_COCO_BYTES_PER_BYTE = 3  # At the least: the file's bytes, its text, and the parsed objects.


def read_annotations(images: Listing, options: Options) -> Drawings | None:
    if options.coco:
        with at_field("coco"), within_memory(options.coco, _COCO_BYTES_PER_BYTE):
            return read_coco(options.coco, images, options)
    if options.yolo:
        with within_memory(options.yolo):
            return read_yolo(options.yolo, images, options)
    if options.labelme:
        with at_field("labelme"), within_memory(options.labelme):
            return read_labelme(options.labelme, images, options.limit)
    return None
