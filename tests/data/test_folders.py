import pytest
from PIL import Image
from pydantic import ValidationError

from gapsight.core.errors import InputError
from gapsight.core.spec import Spec
from gapsight.data import DataField, DataSpec, load_data, resolve_data


class Holder(Spec):
    data: DataField


def fill(folder, *names, colour="red"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (len(name) + 3, 2), colour).save(folder / name, "PNG")


def samples(*args, **options):
    data = load_data(*args, **options)
    return data.read(range(len(data)))


def test_sub_folders_give_labels_as_text(tmp_path):
    fill(tmp_path, "2/a.png", "10/deep/b.png", "007/c.png", "loose.png")
    assert [(one.id, one.label) for one in samples(tmp_path)] == [
        ("007/c.png", "007"),
        ("10/deep/b.png", "10"),
        ("2/a.png", "2"),
        ("loose.png", None),
    ]
    assert load_data(tmp_path, limit=2).distinct_labels() == ["007", "10"]
    assert load_data(tmp_path).row_labels() == ["007", "10", "2", None]


def test_clutter_is_ignored_and_other_files_are_listed(tmp_path):
    images = ["a.AVIF", "b.Heic", "c.webp", "d.TIF", "e.JPEG"]
    clutter = [".DS_Store", "._a.png", "Thumbs.db", "__MACOSX/a.png", ".ipynb_checkpoints/a.png"]
    fill(
        tmp_path, *images, *clutter, "clip.mov", "out/results.json", "out/report.html", "out/a.png"
    )
    assert [one.id for one in samples(tmp_path)] == images
    assert load_data(tmp_path).notes == ("Skipped, as they are no images: clip.mov.",)


def test_stems_differ_even_where_letter_case_does_not_count(tmp_path):
    fill(tmp_path, "a.jpg", "a.png", "A.PNG", "a_jpg.png", "b.v2.png")
    stems = [one.stem for one in samples(tmp_path)]
    assert len({stem.casefold() for stem in stems}) == len(stems)
    assert stems[-1] == "b.v2"


def test_a_glob_starts_below_the_folders_that_exist(tmp_path):
    fill(tmp_path / "set [old]", "cat/a.JPG", "cat/b.png", "dog/c.jpg")
    found = samples(str(tmp_path / "set [old]/*/*.jpg"))
    assert [(one.id, one.label) for one in found] == [("cat/a.JPG", "cat"), ("dog/c.jpg", "dog")]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    fill(tmp_path, "photos/a.png", "elsewhere/b.png")
    (tmp_path / "photos/cat").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "photos/again").symlink_to(tmp_path / "photos")
    assert [one.id for one in samples(tmp_path / "photos")] == ["a.png", "cat/b.png"]


@pytest.mark.parametrize(
    ("images", "said"),
    [
        ("fotos", "Did you mean 'photos'"),
        ("photos/*.jpg", "Nothing matches"),
        ("text", "only a.txt"),
    ],
)
def test_a_place_without_images_is_refused(tmp_path, images, said):
    fill(tmp_path, "photos/a.png", "text/a.txt")
    with pytest.raises(InputError, match=said) as refusal:
        DataSpec(images=tmp_path / images).load()
    assert refusal.value.field == ("images",)


def test_a_fingerprint_follows_the_content_of_its_own_rows(tmp_path):
    def fingerprints(**options):
        data = load_data(tmp_path / "photos", masks={"m": tmp_path / "masks"}, **options)
        return [data.fingerprint(range(row, row + 1)) for row in range(3)]

    fill(tmp_path, *(f"{folder}/{name}.png" for folder in ("photos", "masks") for name in "abc"))
    before = fingerprints()
    assert not set(before) & {*fingerprints(reduce=False), *fingerprints(value_range=(0, 9))}
    fill(tmp_path, "photos/b.png", "masks/c.png", colour="blue")
    assert [a == b for a, b in zip(before, fingerprints(), strict=True)] == [True, False, False]


def test_the_field_takes_a_path_a_mapping_or_loaded_data(tmp_path):
    fill(tmp_path, "photos/a.png")
    live = load_data(tmp_path / "photos")
    for given in ("photos", {"images": "photos"}, DataSpec(images=tmp_path / "photos"), live):
        holder = Holder.model_validate({"data": given}, context={"base": tmp_path})
        assert resolve_data(holder.data).read(range(1))[0].id == "a.png"
    assert load_data(live) is live
    assert Holder(data=live).model_dump() == {"data": "photos"}
    stated = Holder(data={"images": tmp_path, "limit": 2})
    assert Holder.model_validate(stated.model_dump(mode="json")) == stated


def test_the_field_places_a_mistake_exactly():
    with pytest.raises(ValidationError) as refusal:
        Holder(data={"images": "photos", "limit": 0})
    assert [error["loc"] for error in refusal.value.errors()] == [("data", "limit")]


@pytest.mark.parametrize(
    ("name", "images", "said"),
    [
        ("clip.mp4", "clip.mp4", "clip.mp4: .*encode"),
        ("clip.MKV", ".", "clip.MKV: It cannot be decoded"),
        ("boxes.json", "boxes.json", "labels in another field"),
        ("photos.zip", "photos.zip", "Unpack it"),
    ],
)
def test_a_file_that_is_no_image_gets_its_true_cause(tmp_path, name, images, said):
    (tmp_path / name).write_bytes(b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom")
    with pytest.raises(InputError, match=said):
        load_data(tmp_path / images)


def test_a_single_image_may_have_any_name(tmp_path):
    fill(tmp_path, "frame.0001")
    assert samples(tmp_path / "frame.0001")[0].size == (2, 13)
