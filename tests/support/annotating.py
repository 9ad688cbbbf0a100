"""The same boxes, written in each format as its own tools write it."""

import json

import torch
from torchvision.transforms.functional import to_pil_image

import gapsight as gs


def voc_text(objects, height=32, width=48):
    """Each object is a label, a box of edges, and optionally its `difficult` flag."""
    entries = (
        f"\t<object>\n\t\t<name>{label}</name>\n\t\t<difficult>{sum(hard)}</difficult>\n"
        f"\t\t<bndbox><xmin>{left + 1}</xmin><ymin>{top + 1}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>\n\t</object>\n"
        for label, (left, top, right, bottom), *hard in objects
    )
    size = f"\t<size><width>{width}</width><height>{height}</height></size>\n"
    return f"<annotation>\n{size}{''.join(entries)}</annotation>\n"


def kitti_line(label, box, truncated=0, occluded=0):
    sides = " ".join(f"{side:.2f}" for side in box)
    return f"{label} {truncated:.2f} {occluded} -10 {sides} -1 -1 -1 -1000 -1000 -1000 -10\n"


def write(file, text, encoding="utf-8"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding)


def save(file, image=None):
    file.parent.mkdir(parents=True, exist_ok=True)
    to_pil_image(torch.zeros(3, 32, 48) if image is None else image).save(file)


def in_each_format(folder, images, objects, names):
    """By format, the data of `images`, each with its list of labels and boxes."""
    photos = folder / "images/val"
    coco = {"categories": [{"id": k + 5, "name": name} for k, name in enumerate(names)]}
    coco |= {"images": [], "annotations": []}
    for row, (image, own) in enumerate(zip(images, objects, strict=True)):
        height, width = image.shape[1:]
        save(photos / f"{row}.png", image)
        coco["images"].append({"id": row, "file_name": f"{row}.png"})
        lines, shapes = [], []
        for label, (left, top, right, bottom) in own:
            number, across, down = names.index(label), right - left, bottom - top
            entry = {"image_id": row, "category_id": number + 5, "bbox": [left, top, across, down]}
            coco["annotations"].append(entry)
            x, y = (left + right) / 2 / width, (top + bottom) / 2 / height
            lines.append(f"{number} {x} {y} {across / width} {down / height}\n")
            points = [[left, top], [right, bottom]]
            shapes.append({"label": label, "shape_type": "rectangle", "points": points})
        if lines:
            write(folder / f"labels/val/{row}.txt", "".join(lines))
        write(folder / f"labelme/{row}.json", json.dumps({"shapes": shapes}))
        write(folder / f"voc/{row}.xml", voc_text(own, height, width))
        write(folder / f"kitti/{row}.txt", "".join(kitti_line(*one) for one in own))
    write(folder / "coco.json", json.dumps(coco))
    write(folder / "data.yaml", f"val: images/val\nnames: {json.dumps(names)}\n")
    targets = [
        {"boxes": torch.tensor([box for _, box in own]), "labels": [label for label, _ in own]}
        for own in objects
    ]
    return {
        "coco": gs.load_data(photos, coco=folder / "coco.json"),
        **{one: gs.load_data(photos, **{one: folder / one}) for one in ("voc", "kitti", "labelme")},
        "yolo": gs.load_data(folder / "data.yaml"),
        "memory": gs.load_data(list(images), boxes=targets),
        "dataset": gs.load_data(iter(zip(images, targets, strict=True)), boxes=True),
    }
