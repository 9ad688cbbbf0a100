"""What is stated, then what is declared, then a trial; and a question where two readings fit."""

from types import SimpleNamespace

import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchvision.ops import box_convert

import gapsight as gs
from gapsight.models import ModelSpec
from gapsight.models.detections import Candidates
from gapsight.workflows.retrain.saving import with_weights
from support.forms import save_onnx
from support.small import flat_images, noise_images, run_check, samples_of, verdicts
from support.tasks import BlobDetector, scene

IMAGES = noise_images(3, 20, 40)
RED = flat_images([0.8, 0.2, 0.2], 1, 20, 40)
GRID = {"change": "hue", "search": {"kind": "grid", "steps": 6}}


def read(network, images=IMAGES, **fields):
    """Each part of the reading, as its value and its grounds."""
    model, samples = gs.load_model(network, **fields), samples_of(images)
    model.inspect(samples[0], lambda: samples)
    return {part.about: (part.value, part.grounds) for part in model.reading}


def colours(images):
    return images.mean((2, 3))


def redness(images):
    return (images[:, 0] - images[:, 1]).mean((1, 2)).clamp(min=0)


def test_each_part_has_its_grounds_and_a_field_that_states_it():
    def network(images):
        return colours(images).softmax(1), images

    model = gs.load_model(network)
    model(IMAGES)
    stated = {part.field: part.value for part in model.reading if part.guessed}
    assert stated == {"task": "classification", "output_key": "0", "outputs": "probabilities"}
    assert {grounds for _, grounds in read(network, **stated).values()} == {"stated"}


def similarities(images):
    """Three vehicles, and the sky. A red image is a truck, and any other is sky."""
    red = redness(images).clamp(max=0.6)[:, None]
    return torch.cat([0.2 + red / 2, 0.2 + 0 * red, 0.2 + 0 * red, 0.45 - red / 2], 1)


def test_a_group_does_not_win_by_the_sum_of_its_similarities():
    check = GRID | {"expect": {"kind": "stays_in", "classes": [0, 1, 2]}}
    finding = run_check(similarities, RED, **check)[0].findings[0]
    assert (finding.verdict, finding.after.answer.label) == ("gap", "3")

    def small(images):
        return similarities(images) / 2

    with pytest.raises(gs.InputError, match="`outputs`: similarities or probabilities"):
        run_check(small, RED, **check)
    stated = gs.load_model(small, outputs="similarities")
    assert verdicts(run_check(stated, RED, **check)[0]) == ["gap"]
    # For a single class, both readings agree.
    assert verdicts(run_check(small, RED, **GRID)[0]) == ["gap"]


def test_similarities_below_zero_keep_their_order():
    scores = torch.tensor([[-0.3, -0.1, 0, 0.2, -0.2]])
    model = gs.load_model(lambda images: scores.expand(len(images), -1), outputs="similarities")
    assert model(RED).argsort().tolist() == scores.argsort().tolist()


@pytest.mark.parametrize("squash", [torch.nn.Identity(), lambda share: share.clamp(0, 1)])
def test_one_score_from_0_to_100_is_no_logit(squash):
    def percent(images):
        return 100 * squash(images.mean((1, 2, 3)))

    for stated in (None, "probabilities"):
        with pytest.raises(gs.InputError, match="outputs: percentages"):
            read(percent, outputs=stated)
    found = gs.load_model(percent, outputs="percentages")(IMAGES).softmax(1)[:, 1]
    torch.testing.assert_close(found, IMAGES.mean((1, 2, 3)))


class TwoParts(nn.Module):
    def __init__(self, features, classes, order):
        super().__init__()
        self.order = order
        self.body, self.head = nn.Linear(3, features), nn.Linear(features, classes)
        for layer in (self.body, self.head):  # So that both parts have either sign.
            layer.bias.data[:2] = torch.tensor([9.0, -9])
            layer.weight.data.fill_(0.01)

    def forward(self, images):
        features = self.body(colours(images))
        return (self.head(features), features)[:: self.order]


@pytest.mark.parametrize(("features", "classes"), [(10, 4), (4, 10)])
def test_features_before_the_scores_are_not_taken_for_them(features, classes):
    assert read(TwoParts(features, classes, 1))["output"] == ("0", "assumed")
    swapped = TwoParts(features, classes, -1)
    with pytest.raises(gs.InputError, match="`output_key: 1`"):
        read(swapped)
    for fields in ({"output_key": 1}, {"labels": list("abcdefghij")[:classes]}):
        torch.testing.assert_close(gs.load_model(swapped, **fields)(IMAGES), swapped(IMAGES)[1])
    with pytest.raises(gs.InputError, match="no part '2'"):
        read(swapped, output_key=2)


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_an_output_that_is_refilled_is_copied(task, batch):
    class Refilling(nn.Module):
        memory = torch.zeros(8, 3)

        def forward(self, images):
            return self.memory[: len(images)].copy_(colours(images) - 0.5)

    model = gs.load_model(Refilling(), task=task, batch=batch)
    first = model(IMAGES)
    model(RED)
    torch.testing.assert_close(first, colours(IMAGES) - 0.5)
    assert verdicts(run_check(model, RED, change="hue", search={"steps": 8})[0]) == ["gap"]


class Queries(nn.Module):
    """DETR's output. A red image shows the first class, with the logit 1; any other, -5."""

    def __init__(self, rest):
        super().__init__()
        self.rest = torch.tensor(rest)

    def forward(self, images):
        first = (10 * redness(images) - 5).view(-1, 1, 1)
        logits = torch.cat([first, self.rest.expand(len(images), 1, -1)], 2)
        return {"logits": logits, "pred_boxes": torch.full((len(images), 1, 4), 0.4)}


@pytest.mark.parametrize(("rest", "classes"), [([-9.0, -9], "3"), ([-9.0, 0], "2"), ([], "1")])
def test_a_trial_tells_sigmoids_from_a_softmax(rest, classes):
    assert read(Queries(rest), RED)["classes"] == (classes, "tried")
    finding = run_check(Queries(rest), RED, **GRID)[0].findings[0]
    assert finding.before.score == pytest.approx(torch.tensor(1.0).sigmoid().item(), abs=1e-3)
    assert finding.verdict == "gap"


def test_where_sigmoids_and_a_softmax_both_fit_the_labels_or_a_configuration_tell():
    network = Queries([-9.0, -2])
    with pytest.raises(gs.InputError, match="as `labels`"):
        read(network)
    assert read(network, labels=["a", "b"])["classes"] == ("2", "stated")
    network.config = SimpleNamespace(num_labels=3)
    assert read(network)["classes"] == ("3", "declared")


def test_a_softmax_that_was_only_guessed_is_refused_once_an_image_belies_it():
    def network(images):
        only_blue = (colours(images) - torch.tensor([0, 0, 1])).abs().amax(1) < 0.1
        return Queries([-9.0, -9])(RED * ~only_blue.view(-1, 1, 1, 1))

    model = gs.load_model(network)
    model(RED)
    with pytest.raises(gs.InputError, match="own sigmoid"):
        model(flat_images([0.0, 0, 1], 1, 20, 40))


def one_box(images):
    """In pixels: a speck in the corner of a dark image, and a large box in a red one."""
    found = []
    for image in images:
        dark, red = image.max() == 0.2, redness(image[None]) > 0.3
        boxes = torch.tensor([[0.5, 0.5, 1.5, 1.5], [4, 2, 20, 10]])[[bool(dark), bool(red)]]
        found.append(F.pad(F.pad(boxes, (0, 1), value=0.9), (0, 1)))
    return found


DARK = torch.full_like(RED, 0.2)


def test_box_units_are_decided_once_for_all_images():
    model, samples = gs.load_model(one_box, task="detection"), samples_of([DARK[0], RED[0]])
    model.inspect(samples[0], lambda: samples)
    speck = Candidates.of(model(DARK)[0]).boxes[0]
    torch.testing.assert_close(
        speck, torch.tensor([0.5, 0.5, 1.5, 1.5]) / torch.tensor([40, 20] * 2)
    )


def test_box_units_wait_for_a_box_and_are_refused_once_one_belies_them():
    model = gs.load_model(one_box, task="detection")
    model(IMAGES)
    assert "box units" not in [part.about for part in model.reading]
    model(DARK)
    with pytest.raises(gs.InputError, match="`box_units`"):
        model(RED)


@pytest.mark.parametrize("form", ["xyxy", "xywh", "cxcywh", "yxyx"])
def test_a_mirrored_image_shows_the_box_format(form):
    def written(corners):
        return corners[:, [1, 0, 3, 2]] if form == "yxyx" else box_convert(corners, "xyxy", form)

    def network(images):
        found = BlobDetector()(images)
        return [one | {"boxes": written(one["boxes"])} for one in found]

    images = scene(((6, 8, 20, 22), (0.9, 0.9, 0.9)))[None]
    assert read(network, images)["box format"] == (form, "tried")
    assert read(one_box, RED, task="detection")["box format"] == ("xyxy", "assumed")


def test_logits_do_not_make_a_classifier_of_a_detector_nor_a_box_a_detector_of_a_classifier():
    def detector(images):
        boxes = torch.tensor([4.0, 2, 20, 10]).expand(len(images), 2, 4)
        return {"boxes": boxes, "scores": colours(images)[:, :2] - 1}

    def classifier(images):
        return {"logits": colours(images), "bbox": torch.ones(len(images), 4)}

    with pytest.raises(gs.InputError, match="outputs: logits"):
        read(detector)
    assert read(detector, outputs="logits")["task"] == ("detection", "declared")
    assert read(classifier, outputs="logits")["task"][0] == "classification"
    assert read(classifier, task="classification")["output"] == ("logits", "declared")


def test_tensorflows_names_give_its_finished_boxes_in_its_order():
    def network(images):
        def filled(*shape, value):
            return torch.tensor(value).expand(len(images), *shape)

        return {
            "raw_detection_boxes": filled(9, 4, value=0.0),
            "detection_multiclass_scores": filled(1, 91, value=0.1),
            "detection_boxes": filled(1, 4, value=[0.1, 0.2, 0.5, 0.7]),
            "detection_classes": filled(1, value=3.0),
            "detection_scores": filled(1, value=0.5),
        }

    assert gs.load_model(network)(RED)[0, 0].tolist() == pytest.approx(
        [0.2, 0.1, 0.7, 0.5, 0, 3, 1]
    )


class Yolo(nn.Module):
    """One box of the second of two classes, as finished rows or as raw anchors."""

    def __init__(self, finished):
        super().__init__()
        row = torch.tensor([[4, 2, 20, 10, 0.9, 1] if finished else [12, 6, 16, 8, 0.1, 0.9]])
        table = F.pad(row, (0, 0, 0, 19))
        self.register_buffer("table", table if finished else table.T)

    def forward(self, images):
        return self.table + 0 * images.mean((1, 2, 3))[:, None, None]


@pytest.mark.parametrize("layout", ["yolov8", "yolov5"])
def test_finished_rows_are_not_taken_for_raw_anchors(layout):
    network = Yolo(finished=True)
    network.table[0, 5] = 0
    with pytest.raises(gs.InputError, match="end-to-end export"):
        read(network, outputs=layout)


@pytest.mark.parametrize("finished", [True, False])
def test_an_ultralytics_file_describes_itself(tmp_path, finished):
    file = save_onnx(Yolo(finished), tmp_path / "yolo.onnx", RED)
    graph = onnx.load(file)
    metadata = {"task": "detect", "names": "{0: 'head', 1: 'helmet'}", "end2end": str(finished)}
    onnx.helper.set_model_props(graph, metadata)
    onnx.save(graph, file)
    model = gs.load_model(file)
    found = Candidates.of(model(RED)[0])
    assert [*found.boxes[0], found.scores[0]] == pytest.approx([0.1, 0.1, 0.5, 0.5, 0.9])
    assert model.labels.name(int(found.classes[0])) == "helmet"
    assert read(file)["layout"] == ("rows" if finished else "yolov8", "declared")
    if finished:
        with pytest.raises(gs.InputError, match="end-to-end export"):
            gs.load_model(file, outputs="yolov8")


def test_a_small_map_may_have_its_classes_last():
    def network(images):
        return F.avg_pool2d(images - 0.5, 4).movedim(1, -1)

    wanted = F.avg_pool2d(IMAGES - 0.5, 4)
    torch.testing.assert_close(gs.load_model(network, task="segmentation")(IMAGES), wanted)


GATED = """
import torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(9.0))
    def forward(self, images):
        return self.gain * images.mean((2, 3)).clamp(0, 1)
"""


def test_other_weights_are_read_as_the_run_read_its_own(tmp_path):
    (tmp_path / "gated.py").write_text(GATED)
    torch.save({"gain": torch.tensor(1.0)}, tmp_path / "small.pt")
    spec = ModelSpec(source=f"{tmp_path}/gated.py:Net")
    assert read(spec.source, weights=tmp_path / "small.pt")["scores"][0] == "similarities"
    as_logits = torch.tensor([0.8, 0.2, 0.2]).softmax(0)[0].item()

    run_check(spec, RED, tmp_path / "run", **GRID)
    (replayed,) = gs.replay(tmp_path / "run", weights=tmp_path / "small.pt").findings
    assert replayed.before.score == pytest.approx(as_logits, abs=1e-3)

    model = spec.load()
    model(RED)
    retrained = with_weights(spec, model, tmp_path / "small.pt").load()
    assert retrained(RED).softmax(1)[0, 0].item() == pytest.approx(as_logits, abs=1e-3)


def test_a_detector_that_shows_only_in_its_output_is_replayed(tmp_path):
    run_check(Queries([-9.0, 0]), RED, tmp_path, **GRID)
    assert [one.state for one in gs.replay(tmp_path, Queries([-9.0, 0])).findings] == [
        "still_failing"
    ]
