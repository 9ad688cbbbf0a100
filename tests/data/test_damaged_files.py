"""Whatever happened to a file, reading it gives samples or an `InputError`."""

import base64
import gzip
import io
import json
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import gapsight as gs
from gapsight.core.sample import Sample


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


PIXELS = np.arange(48, dtype=np.uint8).reshape(2, 4, 6)
IDX = struct.pack(">HBB3I", 0, 8, 3, 2, 4, 6) + PIXELS.tobytes()
PATCH = base64.b64encode(written(lambda s: Image.new("L", (2, 2), 1).save(s, "PNG"))).decode()
OBJECT = {"image_id": 1, "category_id": 3}
DOCUMENTS = {
    "coco.json": {
        "images": [{"id": 1, "file_name": "a.png", "width": 6, "height": 4}],
        "categories": [{"id": 3, "name": "car"}],
        "annotations": [
            {**OBJECT, "bbox": [1, 1, 3, 2], "segmentation": [[1, 1, 4, 1, 4, 3]]},
            {**OBJECT, "segmentation": {"size": [4, 6], "counts": [5, 2, 17]}},
            {**OBJECT, "segmentation": {"size": [4, 6], "counts": "52a0"}},
        ],
    },
    "a.json": {
        "imageWidth": 6,
        "imageHeight": 4,
        "shapes": [
            {"label": "car", "points": [[1, 1], [4, 1], [4, 3]], "group_id": 1},
            {"label": "car", "points": [[1, 1], [2, 2]], "shape_type": "circle", "group_id": 1},
            {"label": "car", "points": [[1, 1], [2, 2]], "shape_type": "rectangle"},
            {"label": "car", "points": [[1, 1], [2, 2]], "shape_type": "mask", "mask": PATCH},
        ],
    },
}
FILES = {  # The field that names each file, and its content.
    "labels.csv": ("labels", b'Export\nimage,label\na.png,"x, y"\nb.png,001\n'),
    "labels.tsv": ("labels", "a\t1\r\nb\t2\r\n".encode("utf-16")),
    "labels.txt": ("labels", b"label\ncat\ndog\n"),
    "labels-ubyte": ("labels", struct.pack(">HBBI2B", 0, 8, 1, 2, 7, 3)),
    "labels.npy": ("labels", written(lambda s: np.save(s, ["cat", "dog"]))),
    "coco.json": ("coco", json.dumps(DOCUMENTS["coco.json"]).encode()),
    "a.json": ("labelme", json.dumps(DOCUMENTS["a.json"]).encode()),
    "a.txt": ("yolo", b"0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.9\n"),
    "names.yaml": ("class_names", b"nc: 2\nnames:\n  0: car\n  1: 'bus'\n"),
    "images-ubyte": ("images", IDX),
    "images-ubyte.gz": ("images", gzip.compress(IDX, mtime=0)),
    "images.npy": ("images", written(lambda s: np.save(s, PIXELS / 255))),
    "images.npz": ("images", written(lambda s: np.savez(s, x=PIXELS))),
    "packed.npz": ("images", written(lambda s: np.savez_compressed(s, x=PIXELS))),
}
SPLINTERS = [b"", b'"', b",", b"\n", b"-", b"9" * 30, b"e99", b"[" * 2000, b"nan", b"\xff" * 4]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999), st.integers(0, 999), st.sampled_from(SPLINTERS) | st.binary(max_size=3)
    ),
    min_size=1,
    max_size=3,
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.just("counts"), inner),
    max_leaves=10,
)
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    (folder / "photos").mkdir()
    for name, pixels in zip("ab", PIXELS, strict=True):
        Image.fromarray(pixels).save(folder / f"photos/{name}.png")
    (folder / "photos/a.txt").write_bytes(FILES["a.txt"][1])
    return folder


def read(folder, name, content):
    (folder / name).write_bytes(content)
    field = FILES[name][0]
    fields = {"yolo": folder / "photos"} if field == "class_names" else {}
    data = gs.load_data(**{"images": folder / "photos", **fields, field: folder / name})
    assert data.fingerprint(range(len(data)))
    samples = data.read(range(len(data)))
    for sample in samples:
        assert isinstance(sample, Sample)
        assert 0 <= sample.image.min() <= sample.image.max() <= 1
        for one in sample.objects:
            assert 0 <= one.box[0] <= one.box[2] <= 6
            assert one.mask is None or one.mask.shape == (4, 6)
    return samples


@pytest.mark.parametrize("name", FILES)
def test_the_whole_files_are_read(folder, name):
    first, _ = read(folder, name, FILES[name][1])
    assert first.label or first.objects or FILES[name][0] == "images"


@pytest.mark.parametrize("name", FILES)
@seeded
@given(edits=EDITS)
def test_damaged_bytes(folder, name, edits):
    content = FILES[name][1]
    for where, lost, splinter in edits:
        start = where % (len(content) + 1)
        end = start + (len(splinter), 0, 1, lost)[lost % 4]
        content = content[:start] + splinter + content[end:]
    with suppress(gs.InputError):
        read(folder, name, content)


def slots(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [slot for key in keys for slot in [(node, key), *slots(node[key])]]


@pytest.mark.parametrize("name", DOCUMENTS)
@settings(seeded, max_examples=120)
@given(where=st.integers(0, 999), value=VALUES)
def test_any_value_in_any_field(folder, name, where, value):
    document = json.loads(FILES[name][1])
    holder, key = slots(document)[where % len(slots(document))]
    holder[key] = value
    with suppress(gs.InputError):
        read(folder, name, json.dumps(document).encode())
