"""Read Pascal VOC files: one XML file for each image."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.core.text import read_text, tidied
from gapsight.data.annotations.json_files import at_place, stated_size
from gapsight.data.annotations.shapes import Drawing, Drawings, Shape, flag, number, or_damaged
from gapsight.data.annotations.sidecars import find_sidecars
from gapsight.data.listing import Listing
from gapsight.data.options import Options

MOST_XML_BYTES = 5 * 10**6

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def read_voc(place: Path, images: Listing, options: Options) -> Drawings:
    """A box names its first and last pixel, counted from 1. With `box_format`, its edges."""
    files, notes = find_sidecars(place, ".xml", images)
    first = 0 if options.box_format else 1
    drawings = [
        or_damaged(_drawing, file, first) if file else None for file in files[: options.limit]
    ]
    from_zero = (
        file
        for file, drawing in zip(files, drawings, strict=False)
        if drawing and any(shape.box and -1 in shape.box[:2] for shape in drawing.shapes)
    )
    if first and (file := next(from_zero, None)):
        notes += (
            f"{file.name} has a box that starts at 0, and Pascal VOC counts pixels from 1. If "
            "this set counts from 0, set 'box_format: xyxy'.",
        )
    decision = Decision(
        about="boxes",
        value="first and last pixel, from 1" if first else "xyxy",
        grounds="declared" if first else "stated",
        because="as Pascal VOC has them" if first else "",
        field="box_format",
    )
    return Drawings(drawings, [file for file in files if file], notes, (decision,))


def _drawing(file: Path, first: int) -> Drawing:
    root = _parsed(file)
    with at_place(file):
        if root.tag != "annotation":
            raise InputError(
                f"It holds <{root.tag:.40}>, and a Pascal VOC file holds <annotation>. Export it "
                "in that format."
            )
        shapes = []
        for count, entry in enumerate(root.findall("object"), 1):
            with at_place(f"object {count}"):
                shapes.append(_shape(entry, first))
        sides = (number(_text(root, f"size/{side}") or "0", side) for side in ("height", "width"))
        return Drawing(tuple(shapes), stated_size(*sides))


def _parsed(file: Path) -> Element:
    text = read_text(file, MOST_XML_BYTES)
    content = text.lstrip()  # Nothing may stand before the declaration.
    try:
        root = fromstring(content)
    except DefusedXmlException:
        raise InputError(
            f"{file} declares XML entities, which are not read. Write their text in their place."
        ) from None
    except ParseError as error:
        line = error.position[0] + text.count("\n") - content.count("\n")
        raise InputError(
            f"{file}, line {line}: This is not XML ({ErrorString(error.code)}). Correct it, or "
            "export the file again."
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _shape(entry: Element, first: int) -> Shape:
    """Its own box. Those of its parts, such as a person's hands, lie deeper."""
    if not (label := _text(entry, "name")):
        raise InputError("It has no <name>. Add one.")
    if missing := [side for side in _SIDES if not _text(entry, f"bndbox/{side}")]:
        raise InputError(f"It has no <bndbox> with <{missing[0]}>. Add one.")
    x, y, other_x, other_y = (number(_text(entry, f"bndbox/{side}"), side) for side in _SIDES)
    (left, right), (top, bottom) = sorted((x, other_x)), sorted((y, other_y))
    if 0 < max(right, bottom) <= 1 and (right % 1 or bottom % 1):
        raise InputError("Its box is in shares of the image. Multiply it by the width and height.")
    box, is_difficult = (left - first, top - first, right, bottom), _text(entry, "difficult")
    return Shape(label, box, ignore="difficult" if flag(is_difficult, "difficult") else None)


def _text(holder: Element, path: str) -> str:
    return tidied(holder.findtext(path) or "")
