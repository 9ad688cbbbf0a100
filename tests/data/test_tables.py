import unicodedata

import pytest
import torch
from PIL import Image

import gapsight as gs
from gapsight.data import DataSpec
from gapsight.models.labels import Labels

NAMES = ["001.png", "café au lait.png", "sub/b.png"]
LABELS = ["NA", "001", "tench, Tinca tinca"]
CLEAN = 'image,label\n001.png,NA\ncafé au lait.png,001\nsub/b.png,"tench, Tinca tinca"\n'
SEMICOLONS = "image;label\n001.png;NA\ncafé au lait.png;001\nsub/b.png;tench, Tinca tinca\n"
BODY = CLEAN.partition("\n")[2]


def load(folder, content, names=NAMES, **options):
    for name in names:
        (folder / "val" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (3, 2)).save(folder / "val" / name)
    (folder / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return gs.load_data(folder / "val", labels=folder / "labels.csv", **options)


def labels_of(data):
    return [sample.label for sample in data.read(range(len(data)))]


FORMS = {
    "clean": CLEAN,
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "semicolons": SEMICOLONS,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "spaces": SEMICOLONS.replace(";", "  "),
    "stray spaces": SEMICOLONS.replace(";", " ; ").replace("\n", " \n "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,\n\n"),
    "title": "Labels, spring export\n\n" + CLEAN,
    "title alone": "My labels\n" + BODY,
    "no header": BODY,
    "other header": "Bild,Klasse\n" + BODY,
    "repeated": CLEAN + CLEAN,
    "letter case": CLEAN.replace("image,label", "FILE NAME,Class").replace(".png", ".PNG"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "backslashes": "".join(
        f"C:\\my data\\{line}" for line in BODY.replace("/", "\\").splitlines(True)
    ),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "no suffix": CLEAN.replace(".png", ""),
    "no folder": CLEAN.replace("sub/", ""),
    "more columns": ",label,size,path\n0,NA,3,001.png\n1,001,3,café au lait.png\n"
    '2,"tench, Tinca tinca",3,b.png',
    "list": "\n".join(LABELS),
    "list with header": "Label\n" + "\n".join(LABELS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_one(tmp_path, form):
    data = load(tmp_path, FORMS[form])
    assert (labels_of(data), data.notes) == (LABELS, ())


def test_images_and_rows_without_a_partner_are_reported(tmp_path):
    data = load(tmp_path, "gone.png,cat\n001.png,dog\nsub/b.png,\nother/b.png,cat")
    assert labels_of(data) == ["dog", None, None]
    assert data.notes == (
        "labels.csv has no label for café au lait.png, sub/b.png.",
        "labels.csv has rows without an image: gone.png (line 1), other/b.png (line 4).",
    )


def test_rows_of_another_folder_label_nothing_here(tmp_path):
    data = load(tmp_path, "train/1.png,a\ntrain/2.png,b\nval/1.png,c", ["1.png", "2.png"])
    assert labels_of(data) == ["c", None]


def test_numbered_images_are_not_taken_for_their_labels(tmp_path):
    names = ["0.png", "1.png", "2.png"]
    assert labels_of(load(tmp_path, "1,0.png\n2,1.png\n0,2.png", names)) == ["1", "2", "0"]
    assert labels_of(load(tmp_path, "label,id\n1,0\n2,1\n0,2", names)) == ["1", "2", "0"]
    with pytest.raises(gs.InputError, match="line 1: Column 1 or 2 could name the images"):
        load(tmp_path, "1,0\n2,1\n0,2", names)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN + "001.png,dog", r"line 5: 001\.png is 'dog' here, and 'NA' on line 2"),
        (CLEAN.replace('"', ""), "line 4: It has more cells than the header"),
        (BODY.replace('"', ""), "line 3: Several cells could be the label"),
        (CLEAN.replace("NA", '"NA'), "line 2: A quote is not closed"),
        ("file,label\na.png,cat\0\nb.png,dog\n", "is not a text file, or is damaged"),
        ("image,make,colour\n001.png,a,b", "line 1: The labels could be in 'make' or 'colour'"),
        ("x.png,a\ny.png,b\nz.png,c", "labels none of the images. Line 1"),
        ("image,label\n001.png,\n", "line 2: It names the image '001.png', and no label"),
        ("cat\ndog", "2 labels for 3 images"),
        (b"PK\3\4\0\0\x08\0\0\0\xff", "not a text file"),
    ],
)
def test_what_is_ambiguous_names_its_line_and_cause(tmp_path, content, said):
    with pytest.raises(gs.InputError, match=rf"labels\.csv.*{said}"):
        load(tmp_path, content)


def test_a_name_that_fits_two_images_is_refused(tmp_path):
    with pytest.raises(gs.InputError, match=r"line 1: 'a\.png' could be x/a\.png or y/a\.png"):
        load(tmp_path, "a.png,cat", ["x/a.png", "y/a.png"])


def test_a_column_can_be_chosen(tmp_path):
    table = "image,make,colour\n001.png,a,b"
    assert labels_of(load(tmp_path, table, label_column="Colour"))[0] == "b"
    with pytest.raises(gs.InputError, match="Did you mean 'colour'"):
        load(tmp_path, table, label_column="color")


@pytest.mark.parametrize(
    "content", ["7\n0\n", "7,\n0,\n", "index,label\n1,0\n0,7", ",label\n0,7\n1,0"]
)
def test_arrays_take_tables_by_index(tmp_path, content):
    (tmp_path / "y.csv").write_text(content)
    assert labels_of(gs.load_data(torch.rand(2, 1, 4, 6), labels=tmp_path / "y.csv")) == ["7", "0"]


def test_a_suite_may_list_the_labels(tmp_path):
    load(tmp_path, CLEAN)
    assert labels_of(DataSpec(images=tmp_path / "val", labels=["a", 1, "001"]).load()) == [
        "a",
        1,
        "001",
    ]


def test_a_file_past_the_limit_is_refused_by_its_size(tmp_path):
    with (tmp_path / "y.csv").open("wb") as stream:
        stream.truncate(600 * 10**6)
    with pytest.raises(gs.InputError, match="over the limit of 500 MB"):
        gs.load_data(torch.rand(2, 1, 4, 6), labels=tmp_path / "y.csv")


@pytest.mark.parametrize("spelt", ["{}.0", "{},0", "{}.000000000000000000e+00"])
@pytest.mark.parametrize(("names", "expected"), [("abc", [1, 2]), ("123", [0, 1])])
def test_a_label_saved_as_a_float_means_what_its_whole_number_means(
    tmp_path, spelt, names, expected
):
    table = tmp_path / "labels.csv"
    table.write_text(f"image;label\n0;{spelt.format(1)}\n1;{spelt.format(2)}\n")
    data = gs.load_data(torch.rand(2, 3, 4, 6), labels=table)
    assert [Labels(names).find_one(label) for label in data.row_labels()] == expected
