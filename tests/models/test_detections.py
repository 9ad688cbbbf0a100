import numpy as np
import pytest
import torch
import torchvision
from torch import nn

import gapsight as gs
from gapsight.models.detections import Candidates
from support.forms import save_onnx
from support.small import noise_images

IMAGES = noise_images(3, 20, 40)
BOXES = torch.tensor([[4.0, 2, 20, 10], [20, 10, 40, 20]])
SCORES, CLASSES = torch.tensor([0.9, 0.6]), torch.tensor([2, 0])
ROWS = torch.cat([BOXES, SCORES[:, None], CLASSES[:, None]], 1)
CENTRED = torch.tensor([[12.0, 6, 16, 8], [30, 15, 20, 10]])
WANTED = [[0.1, 0.1, 0.5, 0.5, 0.9, 2], [0.5, 0.5, 1, 1, 0.6, 0]]


def detected(output, least=0.25):
    found = Candidates.of(output)
    rows = torch.cat([found.boxes, found.scores[:, None], found.classes[:, None]], 1)
    rows = rows[found.reported & (found.scores > least)]
    return rows[rows[:, 4].argsort(descending=True)].detach().numpy()


def batched(tensor, count):
    return tensor.expand(count, *tensor.shape)


def named(boxes=BOXES, scores=SCORES, labels=CLASSES):
    return lambda n: [{"boxes": boxes, "scores": scores, "labels": labels}] * n


def with_junk(tensor):
    return torch.cat([tensor, tensor[:1]])


FORMS = {
    "mappings": (named(), {}),
    "plain lists": (named(BOXES.tolist(), SCORES.tolist(), CLASSES.tolist()), {}),
    "names": (named(labels=["c", "a"]), {"labels": ["a", "b", "c"]}),
    "tuples": (lambda n: [(BOXES, SCORES, CLASSES)] * n, {}),
    "one tuple": (lambda n: tuple(batched(t, n) for t in (BOXES, SCORES, CLASSES)), {}),
    "labels first": (lambda n: tuple(batched(t, n).numpy() for t in (BOXES, CLASSES, SCORES)), {}),
    "rows": (lambda n: [ROWS.numpy()] * n, {}),
    "padded rows": (lambda n: batched(torch.cat([ROWS, 0 * ROWS, 0 * ROWS - 1]), n), {}),
    "counted": (
        lambda n: {
            "num_dets": torch.full((n, 1), 2),
            "det_boxes": batched(with_junk(BOXES), n),
            "det_scores": batched(with_junk(SCORES), n),
            "det_classes": batched(with_junk(CLASSES), n),
        },
        {},
    ),
    "fractions": (named(torch.tensor(WANTED)[:, [1, 0, 3, 2]]), {"box_format": "yxyx"}),
    "centres": (named(CENTRED), {"box_format": "cxcywh"}),
    "logits": (named(scores=SCORES.logit()), {"outputs": "logits"}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("count", [1, 3])
def test_every_form_of_box_list_reads_alike(form, count):
    make, fields = FORMS[form]
    model = gs.load_model(lambda images: make(len(images)), task="detection", **fields)
    for output in model(IMAGES[:count]):
        np.testing.assert_allclose(detected(output), WANTED, atol=1e-6)


def test_named_boxes_reveal_the_task_and_no_box_is_cut_off():
    many = named(BOXES.repeat(130, 1), SCORES.repeat(130), CLASSES.repeat(130))(1)
    model = gs.load_model(lambda images: many + named([], [], [])(len(images) - 1))
    assert [len(detected(output)) for output in model(IMAGES)] == [260, 0, 0]
    assert model.task == "detection"


def test_nan_voids_the_image_and_scores_out_of_range_are_refused():
    broken = named(scores=torch.tensor([0.9, torch.nan]))
    assert gs.load_model(lambda images: broken(len(images)))(IMAGES)[:, 0].isnan().all()
    with pytest.raises(gs.InputError, match="from 60 to 90"):
        gs.load_model(lambda images: named(scores=SCORES * 100)(len(images)))(IMAGES)


def test_a_raw_output_without_its_layout_is_refused():
    with pytest.raises(gs.InputError, match="outputs: yolov8"):
        gs.load_model(lambda images: torch.rand(len(images), 7, 50), task="detection")(IMAGES)


def plain_nms(boxes, scores, classes, bound):
    kept = []
    for row in scores.argsort(descending=True).tolist():
        rivals = [other for other in kept if classes[other] == classes[row]]
        if not (torchvision.ops.box_iou(boxes[[row]], boxes[rivals]) > bound).any():
            kept.append(row)
    return kept


@pytest.mark.parametrize("layout", ["yolov5", "yolov8"])
@pytest.mark.parametrize("swapped", [False, True])
def test_raw_yolo_outputs_decode_like_a_plain_loop(layout, swapped):
    raw = torch.rand(300, 8, generator=torch.Generator().manual_seed(0))
    raw[:, :4] = raw[:, :4] * torch.tensor([40, 20, 10, 10]) + torch.tensor([0, 0, 8, 8])
    scores, classes = (raw[:, 4:5] * raw[:, 5:] if layout == "yolov5" else raw[:, 4:]).max(1)
    corners = torch.cat([raw[:, :2] - raw[:, 2:4] / 2, raw[:, :2] + raw[:, 2:4] / 2], 1)
    kept = [row for row in plain_nms(corners, scores, classes, 0.45) if scores[row] > 0.25]
    fractions = corners / torch.tensor([40, 20, 40, 20])
    wanted = torch.cat([fractions, scores[:, None], classes[:, None]], 1)[kept]
    given = raw if (layout == "yolov5") != swapped else raw.T
    model = gs.load_model(lambda images: batched(given, len(images)), outputs=layout)
    assert 10 < len(kept) < 200
    np.testing.assert_allclose(detected(model(IMAGES)[1]), wanted, atol=1e-5)
    assert len(model.labels) == (3 if layout == "yolov5" else 4)


def test_detrs_scores_are_its_softmax_and_never_saturate():
    logits = torch.tensor([[1.0, 2, 0], [300, 0, 0], [0, 0.5, 2]], requires_grad=True)
    output = {"logits": logits[None], "pred_boxes": torch.full((1, 3, 4), 0.5)}
    found = Candidates.of(gs.load_model(lambda images: output, batch=1)(IMAGES[:1])[0])
    torch.testing.assert_close(found.scores[:6], logits.softmax(1)[:, :2].flatten())
    assert found.reported[:7].tolist() == [False, True, True, False, False, True, False]
    assert torch.autograd.grad(found.logits[2], logits)[0][1].tolist() == [1, -0.5, -0.5]


class OneImage(nn.Module):
    """As torchvision's detectors export: no batch axis, and as many rows as there are objects."""

    def forward(self, image):
        kept = image.mean() < SCORES
        return BOXES[kept], CLASSES[kept], SCORES[kept]


@pytest.mark.parametrize("names", [["boxes", "labels", "scores"], None])
def test_an_onnx_detector_may_lack_the_batch_axis(tmp_path, names):
    file = save_onnx(OneImage(), tmp_path / "d.onnx", IMAGES[:1], output_names=names)
    images = torch.tensor([0.1, 0.7, 1]).view(3, 1, 1, 1).expand(3, 3, 20, 40)
    both, one, none = map(detected, gs.load_model(file, task="detection")(images))
    np.testing.assert_allclose(both, WANTED, atol=1e-6)
    np.testing.assert_allclose(one, WANTED[:1], atol=1e-6)
    assert len(none) == 0


def test_cocos_two_numberings():
    eighty, ids = (gs.load_model(len, labels=name).labels for name in ("coco", "coco91"))
    assert (len(eighty), eighty.find("vehicle")) == (80, [2, 7, 5, 3])
    assert (len(ids), ids.find("car"), ids.find("toothbrush")) == (91, [3], [90])


def test_a_fine_tuned_torchvision_detector_gives_its_own_boxes(tmp_path):
    name = "fasterrcnn_mobilenet_v3_large_320_fpn"
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = torchvision.models.get_model(name, weights_backbone=None, num_classes=3).eval()
    torch.save(module.state_dict(), tmp_path / "w.pt")
    model = gs.load_model(f"torchvision:{name}", weights=tmp_path / "w.pt")
    with torch.no_grad():
        (wanted,) = module(IMAGES[:1])
    found = detected(model.judge(IMAGES[:1], 255)[0], least=0)
    assert len(found) == len(wanted["scores"]) > 0
    np.testing.assert_allclose(found[:, 4], wanted["scores"], atol=1e-5)
    pixels = found[:, :4] * [40, 20, 40, 20]
    np.testing.assert_allclose(np.sort(pixels, 0), np.sort(wanted["boxes"], 0), atol=1e-3)


@pytest.mark.parametrize("others", [[[0, 0, 1, 1]], [[0, 0, 0, 0]] * 30])
def test_specks_and_padding_do_not_turn_pixels_into_fractions(others):
    rows = torch.cat([ROWS[:1], nn.functional.pad(torch.tensor(others).float(), (0, 2))])
    rows[1:, 4] = 0.1
    model = gs.load_model(lambda images: rows.expand(len(images), -1, -1), task="detection")
    assert np.allclose(detected(model(IMAGES)[0]), WANTED[:1])
