"""Embedding models, with vectors simple enough to work the answers out by hand."""

import pytest
import timm
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

import gapsight as gs
from gapsight.expectations import KeepsNeighbour, StaysSimilar, Unchanged
from support.annotating import save, write
from support.small import noise_images, run_check, verdicts

COLOURS = {"red": (0.8, 0.2, 0.2), "green": (0.2, 0.8, 0.2), "blue": (0.2, 0.2, 0.8)}
NET = """from torch import nn
class Colour(nn.Module):
    def forward(self, images):
        return images.mean((2, 3)) - 0.4
"""


class Colour(nn.Module):
    def forward(self, images):
        return images.mean((2, 3)) - 0.4


class Gives(nn.Module):
    def __init__(self, output):
        super().__init__()
        self.output = output

    def forward(self, images):
        return self.output(images)


def flat(*colours):
    return torch.tensor(colours).view(-1, 3, 1, 1).expand(-1, -1, 8, 12).clone()


def colour_model():
    return gs.load_model(Colour(), task="embedding")


def margin(expect, image, changed, label=None):
    model, data = colour_model(), gs.load_data(flat(image), labels=label and [label])
    expect.check(model, data)
    (sample,) = data.read(range(1))
    (claim,) = expect.claims(model, Unchanged(sample, None, model(sample.image[None])[0]))
    return float(expect.assess(model(flat(changed)), [claim], None).margin)


def cosine(first, second):
    return float(F.cosine_similarity(torch.tensor(first) - 0.4, torch.tensor(second) - 0.4, dim=0))


def test_the_margin_is_the_cosine_less_its_bound():
    red, green, _ = COLOURS.values()
    assert margin(StaysSimilar(min_similarity=0.9), red, green) == pytest.approx(-1.4)
    assert margin(StaysSimilar(min_similarity="90%"), red, red) == pytest.approx(0.1, abs=1e-6)


def test_the_default_bound_follows_how_alike_unrelated_photos_are():
    def gap(offset):
        model = gs.load_model(Gives(lambda x: Colour()(x) + offset), task="embedding")
        result, _ = run_check(model, flat(COLOURS["blue"]), change="hue", search={"steps": 8})
        return result.findings[0]

    centred, crowded = gap(0), gap(1.5)
    assert (centred.verdict, crowded.verdict) == ("gap", "gap")
    assert centred.after.score < 0.5 < 0.9 < crowded.after.score


@pytest.mark.parametrize("search", ["fgsm", "gradient", "cma"])
def test_a_search_leaves_the_flat_top_of_the_cosine(search):
    expect = {"kind": "stays_similar", "min_similarity": 0.999}
    change = {"kind": "pixels", "epsilon": 0.1} if search != "cma" else "hue"
    result, _ = run_check(
        colour_model(), flat(COLOURS["red"]), change=change, expect=expect, search=search
    )
    assert verdicts(result) == ["gap"]


def test_the_neighbours_margin_by_label_by_image_and_among_the_top():
    red, green, blue = COLOURS.values()
    orange, query, changed = (0.8, 0.4, 0.2), (0.8, 0.2, 0.4), (0.6, 0.8, 0.2)
    gallery = gs.load_data(flat(red, orange, green, blue), labels=[7, "7.0", "g", "b"])
    near = {one: cosine(one, changed) for one in (red, orange, green, blue)}
    cases = [
        ({}, near[orange] - near[green]),
        ({"top": 2}, near[orange] - near[blue]),
        ({"by": "image"}, near[red] - near[green]),
    ]
    for fields, wanted in cases:
        found = margin(KeepsNeighbour(gallery=gallery, **fields), query, changed)
        assert found == pytest.approx(wanted, abs=1e-5)
    by_label = KeepsNeighbour(gallery=gallery)
    # A sample that is in the gallery must find another of its label, if there is one.
    assert margin(by_label, red, red) == pytest.approx(cosine(red, orange) + 0.5, abs=1e-5)
    assert margin(by_label, green, green) > 0
    assert margin(by_label, query, query, label="g") < 0


@pytest.mark.parametrize(
    ("labels", "fields", "said"),
    [
        (["a", "a"], {}, "two labels or more"),
        (["a", "b"], {}, "none of the data's labels: c"),
        (None, {"top": 2}, "nothing could fail"),
    ],
)
def test_a_gallery_that_proves_nothing_is_refused(labels, fields, said):
    expect = KeepsNeighbour(gallery=gs.load_data(noise_images(2), labels=labels), **fields)
    with pytest.raises(gs.InputError, match=said):
        margin(expect, COLOURS["red"], COLOURS["red"], "c")


def test_a_suite_with_a_gallery_runs_replays_and_notices_a_new_gallery(tmp_path):
    for name, colour in COLOURS.items():
        save(tmp_path / f"gallery/{name}/1.png", flat(colour)[0])
    save(tmp_path / "queries/red/a.png", flat((0.7, 0.2, 0.25))[0])
    write(tmp_path / "net.py", NET)
    expect = "expect: {kind: keeps_neighbour, gallery: gallery}, search: {steps: 8}"
    write(
        tmp_path / "suite.yaml",
        "model: {source: 'net.py:Colour', task: embedding}\ndata: queries\nchecks:\n"
        f"- {{kind: invariance, name: hue, change: hue, evidence: {{draws: 8}}, {expect}}}\n"
        f"- {{kind: invariance, name: noise, change: noise, {expect}}}\n",
    )
    results = gs.run(tmp_path / "suite.yaml", tmp_path / "run")
    (gap,), noise = results.checks[0].findings, results.checks[1]
    assert (gap.verdict, gap.grade, gap.before.answer.label) == ("gap", "common", "red")
    assert gap.after.answer.top[0].label in ("green/1.png", "blue/1.png")
    assert (noise.status, noise.healthy, results.model.labels) == ("passed", True, ())
    assert "stays nearest to a gallery image of red" in (tmp_path / "run/report.html").read_text()
    states = [one.state for one in gs.replay(tmp_path / "run").findings]
    assert states == ["still_failing", "still_holding"]
    save(tmp_path / "gallery/blue/1.png", flat((0.7, 0.2, 0.25))[0])
    assert verdicts(gs.run(tmp_path / "suite.yaml", tmp_path / "run").checks[1]) == [
        "already_wrong"
    ]


def test_a_live_model_that_changes_gets_its_gallery_embedded_again():
    network = nn.Sequential(Colour(), nn.Linear(3, 3, bias=False))
    model = gs.load_model(network, task="embedding")
    expect = KeepsNeighbour(gallery=gs.load_data(flat(*COLOURS.values()), labels=list(COLOURS)))
    data = gs.load_data(flat((0.7, 0.2, 0.25)), labels=["red"])
    for sign in (1, -1):
        network[1].weight.data = sign * torch.eye(3)
        result, _ = run_check(model, data, change="noise", expect=expect, search={"steps": 2})
        assert verdicts(result) == ["no_gap_found"]


def tokens(images):
    return images.flatten(2).transpose(1, 2)


@pytest.mark.parametrize(
    ("output", "stated"),
    [
        (lambda x: x, {}),
        (lambda x: x.permute(0, 2, 3, 1), {}),
        (tokens, {"pooling": "mean"}),
        (lambda x: {"logits": x[:, :, 0, 0], "embedding": x.mean((2, 3))}, {}),
        (lambda x: {"logits": x[:, :, 0, 0], "z": x.mean((2, 3), keepdim=True)}, {}),
        (lambda x: (x[:, :, 0, 0], x.mean((2, 3))), {"output_key": 1}),
    ],
)
def test_where_the_vector_is(output, stated):
    images = noise_images(2)
    model = gs.load_model(Gives(output), task="embedding", **stated)
    torch.testing.assert_close(model(images), images.mean((2, 3)))


@pytest.mark.parametrize(
    ("output", "said"),
    [(tokens, "`pooling`"), (lambda x: (x[:, :, 0, 0], x.mean((2, 3))), "`output_key`")],
)
def test_two_possible_vectors_are_asked_about(output, said):
    with pytest.raises(gs.InputError, match=said):
        gs.load_model(Gives(output), task="embedding")(noise_images(2))


def small_resnet():
    return torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1] * 4)


def test_a_backbone_leads_to_the_task():
    headless = small_resnet()
    headless.fc = nn.Identity()
    backbones = [
        headless,
        timm.create_model("test_resnet", num_classes=0),
        Gives(lambda x: F.normalize(x.flatten(1) - 0.5)),
        Gives(lambda x: {"last_hidden_state": tokens(x), "pooler_output": x.mean((2, 3))}),
    ]
    for backbone in backbones:
        with pytest.raises(gs.InputError, match="State `task: embedding`"):
            run_check(backbone, noise_images(1), change="hue")
        assert gs.load_model(backbone, task="embedding")(noise_images(1)).ndim == 2


def test_a_named_classifier_gives_what_its_last_layer_gets(tmp_path):
    module = timm.create_model("test_resnet", num_classes=3).eval()
    torch.save(module.state_dict(), tmp_path / "w.pt")
    model = gs.load_model("timm:test_resnet", weights=tmp_path / "w.pt", task="embedding")
    inputs = model.preprocessing(images := noise_images(1))
    torch.testing.assert_close(module.fc(model(images)), module(inputs))
