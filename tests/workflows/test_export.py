import json
from types import SimpleNamespace

import pytest
import torch
from pycocotools.coco import COCO
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from gapsight.core.sample import Annotation
from gapsight.data.png import read_png, write_png
from gapsight.workflows.export import boxes
from support import tasks
from support.project import TINT, TURN, add_photo, lay_out, write_suite
from support.small import StrongestChannel, flat_images

PLAIN_TURN = TURN | {"evidence": False}
COLOURS = [(0.8, 0.2, 0.2), (0.2, 0.8, 0.2), (0.2, 0.2, 0.8)]


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def files_in(folder):
    return sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())


@pytest.fixture
def run(tmp_path):
    suite = write_suite(lay_out(tmp_path), PLAIN_TURN, TINT)
    return gs.run(suite, tmp_path / "run")


def coloured_run(folder, names, labels):
    images = torch.cat([flat_images(colour, count=1) for colour in COLOURS])
    model = gs.load_model(StrongestChannel(), labels=names)
    data = gs.load_data(images, labels=labels)
    return gs.run(gs.Suite(model=model, data=data, checks=[PLAIN_TURN]), folder)


def test_class_folders_hold_the_verified_images_under_their_true_labels(run, tmp_path):
    done = command("export", run.folder, "--out", tmp_path / "set")
    assert done.exit_code == 0
    assert "2 gaps of 2 source images" in done.output
    manifest = json.loads((tmp_path / "set/manifest.json").read_text())
    assert (manifest["format"], manifest["layout"]) == (1, "class_folders")
    assert [(g["sample"], g["check"], g["label"], g["labelling"]) for g in manifest["gaps"]] == [
        ("green/b.png", "turn", "green", "data"),
        ("red/a.png", "turn", "red", "data"),
    ]
    samples = gs.load_data(tmp_path / "set").read(range(2))
    assert [sample.label for sample in samples] == ["green", "red"]
    for sample, finding, true in zip(samples, run["turn"].findings, (1, 0), strict=True):
        assert torch.equal(sample.image, read_png(run.folder / finding.image))
        assert sample.image.mean((1, 2)).argmax() != true


def test_the_dataset_gives_the_models_class_numbers_not_the_folders_order(run):
    dataset = gs.GapDataset(run.folder, transform=lambda image: image[:, :4])
    images, labels = next(iter(torch.utils.data.DataLoader(dataset, batch_size=2)))
    assert (images.shape, labels.tolist()) == ((2, 3, 4, 18), [1, 0])
    assert len(gs.GapDataset(run, checks=["tint"])) == 0
    with pytest.raises(gs.InputError, match="Did you mean 'turn'"):
        gs.GapDataset(run, checks=["tunr"])


@pytest.mark.parametrize("rerun", [False, True])
def test_a_gap_marked_invalid_stays_out(run, tmp_path, rerun):
    assert command("accept", run.folder, "--invalid", "--sample", "red/a.png").exit_code == 0
    if rerun:
        baseline = (tmp_path / "suite.baseline.json").rename(tmp_path / "gone.json")
        gs.run(tmp_path / "suite.yaml", run.folder, baseline=baseline)
        baseline.unlink()
    manifest = gs.export(run.folder, tmp_path / "set")
    assert [gap.sample for gap in manifest.gaps] == ["green/b.png"]
    assert "marked invalid in the baseline: 1" in manifest.notes[0]


def test_weaker_grades_can_be_left_out(tmp_path):
    add_photo(lay_out(tmp_path), "red/edge.png", (121, 120, 40))
    run = gs.run(write_suite(tmp_path, TURN), tmp_path / "run")
    stored = json.loads((run.folder / "results.json").read_text())
    stored["checks"][0]["findings"][2]["grade"] = "borderline"
    (run.folder / "results.json").write_text(json.dumps(stored))
    assert [len(gs.GapDataset(run.folder, weakest=w)) for w in ("borderline", "fragile")] == [3, 2]


@pytest.mark.parametrize(
    "names", [["../up", "a/b", "CON"], ["Cat", "cat", "manifest.json"], [".hid", "x" * 300, "ok."]]
)
def test_labels_that_cannot_name_a_folder_still_read_back_as_their_classes(tmp_path, names):
    manifest = gs.export(coloured_run(tmp_path / "run", names, names), tmp_path / "set")
    assert [gap.label for gap in manifest.gaps] == names
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "set"]
    assert [one.label for one in gs.load_data(tmp_path / "set").read(range(3))] == ["0", "1", "2"]


def test_samples_without_a_label_are_model_labelled(tmp_path):
    run = coloured_run(tmp_path / "run", ["crane", "crane", "blue"], None)
    gaps = gs.export(run, tmp_path / "set").gaps
    assert [(gap.label, gap.class_number) for gap in gaps] == [("0", 0), ("1", 1), ("blue", 2)]
    assert {gap.labelling for gap in gaps} == {"model-labelled"}


def test_only_an_untouched_export_is_replaced(run, tmp_path):
    out = tmp_path / "set"
    first = gs.export(run, out).gaps[0].file
    (out / ".DS_Store").write_text("")
    gs.export(run, out, checks=["tint"])
    assert sorted(path.name for path in out.iterdir()) == [".DS_Store", "manifest.json"]
    for name, told in ((first, "was edited"), ("red/mine.txt", "did not write")):
        gs.export(run, out)
        (out / name).write_text("mine")
        held = files_in(out)
        done = command("export", run.folder, "--out", out)
        assert (done.exit_code, files_in(out), (out / name).read_text()) == (2, held, "mine")
        assert told in done.output
        (out / name).unlink()
    for taken in (run.folder, tmp_path / "photos", tmp_path / "nets.py"):
        with pytest.raises(gs.InputError, match="--out"):
            gs.export(run, taken)


def test_a_missing_image_is_refused_before_an_earlier_export_is_touched(run, tmp_path):
    gs.export(run, tmp_path / "set")
    held = files_in(tmp_path / "set")
    (run.folder / run["turn"].findings[1].image).unlink()
    with pytest.raises(gs.InputError, match="Run the suite again"):
        gs.export(run, tmp_path / "set")
    assert files_in(tmp_path / "set") == held


def test_other_tasks_are_refused(tmp_path):
    model = gs.load_model(tasks.Steering(), task="regression")
    suite = gs.Suite(model=model, data=gs.load_data([tasks.scene()]), checks=[PLAIN_TURN])
    with pytest.raises(gs.InputError, match="classifiers and detectors"):
        gs.export(gs.run(suite, tmp_path / "run"), tmp_path / "set")
    assert not (tmp_path / "set").exists()


def diamond(scale):
    """A red diamond, 16 by 12 around (24, 16), and a dim box that the detector overlooks."""
    y, x = torch.meshgrid(torch.arange(32 * scale), torch.arange(48 * scale), indexing="ij")
    inside = ((x + 0.5) / scale - 24).abs() / 8 + ((y + 0.5) / scale - 16).abs() / 6 <= 1
    dim = tuple(edge * scale for edge in (10, 8, 14, 14)), (0.1, 0.1, 0.4)
    image = tasks.scene(dim, height=32 * scale, width=48 * scale)
    return torch.where(inside, torch.tensor(tasks.RED).view(3, 1, 1), image)


def street(folder, change, scale=1, annotated=True):
    write_png(folder / "photos/a.png", diamond(scale))
    outline = [edge * scale for edge in (16, 16, 24, 10, 32, 16, 24, 22)]
    entries = [
        {
            "category_id": 7,
            "bbox": [n * scale for n in (16, 10, 16, 12)],
            "segmentation": [outline],
        },
        {"category_id": 8, "bbox": [n * scale for n in (10, 8, 4, 6)], "iscrowd": 1},
    ]
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 48 * scale, "height": 32 * scale}],
        "categories": [{"id": 7, "name": "blob"}, {"id": 8, "name": "crate"}],
        "annotations": [{"id": k, "image_id": 1, **entry} for k, entry in enumerate(entries)],
    }
    (folder / "boxes.json").write_text(json.dumps(coco))
    (folder / "nets.py").write_text(
        "from support.tasks import BlobDetector\ndef build(): return BlobDetector(shortcut=True)"
    )
    model = {"source": "nets.py:build", "labels": ["nothing", "blob"], "resize": 32}
    data = {"images": "photos"} | ({"coco": "boxes.json"} if annotated else {})
    search = {"kind": "random", "steps": 16}
    check = PLAIN_TURN | {"change": ["hue", change], "search": search}
    return gs.run(write_suite(folder, check, model=model, data=data), folder / "run")


def bright_box(image):
    rows, columns = (image.amax(0) > 0.45).nonzero().T
    return [float(edge) for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]


@pytest.mark.parametrize(
    ("change", "scale", "annotated"),
    [
        ({"kind": "shift", "distance": 0.15}, 1, False),
        ({"kind": "shift", "distance": 0.15}, 6, True),
        ({"kind": "rotation", "degrees": 45}, 6, True),
    ],
)
def test_boxes_follow_the_motion_and_the_reduced_copy(tmp_path, change, scale, annotated):
    run = street(tmp_path, change, scale, annotated)
    (gap,) = gs.export(run, tmp_path / "set").gaps
    assert gap.labelling == ("data" if annotated else "model-labelled")
    data = gs.load_data(tmp_path / "set/images", coco=tmp_path / "set/annotations.json")
    (sample,) = data.read(range(1))
    assert sample.size == gap.size == ((32, 48) if scale == 1 else (64, 96))
    assert [one.label for one in sample.objects] == (["blob", "crate"] if annotated else ["blob"])
    seen = bright_box(sample.image)
    assert sample.objects[0].box == pytest.approx(seen, abs=1.5)
    unmoved = bright_box(read_png(run.folder / run["turn"].findings[0].original))
    assert unmoved != pytest.approx(seen, abs=1.5)
    coco = COCO(tmp_path / "set/annotations.json")
    assert [one["iscrowd"] for one in coco.imgToAnns[1]] == ([0, 1] if annotated else [0])
    _, target = gs.GapDataset(run)[0]
    assert target["labels"].tolist() == [one["category_id"] for one in coco.imgToAnns[1]]
    assert target["labels"].tolist() == ([1, 2] if annotated else [1])
    assert target["boxes"][0].tolist() == pytest.approx(sample.objects[0].box, abs=0.02)


def test_annotations_are_not_put_on_another_picture(tmp_path):
    run = street(tmp_path, "shift")
    write_png(tmp_path / "photos/a.png", diamond(1).roll(15, 2))
    with pytest.raises(gs.InputError, match="has changed since the run"):
        gs.export(run, tmp_path / "set")
    done = command("export", run.folder, "--out", tmp_path / "set", "--model-labelled")
    assert done.exit_code == 0
    assert "Model-labelled" in done.output


def test_class_numbers_are_not_mixed_up_with_names_that_are_digits(tmp_path):
    run = coloured_run(tmp_path, ["1", "2", "3"], [0, 1, 2])
    assert [finding.label for finding in run["turn"].findings] == ["1", "2", "3"]
    assert [target for _, target in gs.GapDataset(run)] == [0, 1, 2]


def test_a_box_holds_only_the_part_of_an_outline_that_stays_in_view():
    post = torch.zeros(32, 48)
    post[4:30, 10:12] = post[4:6, 10:30] = 1
    upward = ((1, 0, 0), (0, 1, -8), (0, 0, 1))
    gap = SimpleNamespace(size=(32, 48), finding=SimpleNamespace(motion=upward))
    placed = boxes._placed([Annotation("post", (10, 4, 30, 30), post)], (32, 48), gap)
    assert placed == [Annotation("post", (10, 0, 12, 22))]
    area = Annotation("DontCare", (10, 14, 30, 30), ignore="dont_care")
    assert boxes._placed([area], (32, 48), gap) == []


def test_annotations_without_names_keep_the_models_class_numbers():
    numbers = boxes._class_numbers({"0", "2", "7", "green"}, ["red", "green", "blue"])
    assert numbers == {"0": 0, "green": 1, "2": 2, "7": 3}


def test_a_note_counts_the_images_with_more_boxes_than_a_run_stores(tmp_path):
    def crowd(images):
        corners = torch.cartesian_prod(torch.arange(11.0), torch.arange(11.0)) * 3
        found = {"boxes": torch.cat([corners, corners + 2], 1), "labels": torch.arange(121)}
        return [found | {"scores": image[0].mean().expand(121)} for image in images]

    check = PLAIN_TURN | {"expect": {"kind": "stays_detected", "classes": [0]}}
    data = gs.load_data(flat_images(COLOURS[0], 1, 36, 36))
    run = gs.run(gs.Suite(model=crowd, data=data, checks=[check]), tmp_path / "run")
    assert "only the surest 100 boxes" in " ".join(gs.export(run, tmp_path / "set").notes)
