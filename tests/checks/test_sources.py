"""Every source and task, through the checks that it can give."""

import pytest
import torch
from PIL import Image
from skimage import data
from torch import nn
from transformers import pipeline

import gapsight as gs
from support.forms import import_keras, save_all
from support.small import flat_images, noise_images, run_check, verdicts


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    return save_all(tmp_path_factory.mktemp("forms"))


def run(model, images, out, *checks):
    return gs.run(gs.Suite(model=model, data=gs.load_data(images), checks=checks), out).checks


def test_one_network_gives_the_same_verdicts_in_every_form(forms, tmp_path):
    colours = torch.rand(10, 3, generator=torch.Generator().manual_seed(0)).tolist()
    images = torch.cat([flat_images(colour, count=1) for colour in colours])
    check = {"change": {"kind": "hue", "degrees": 60}, "search": {"kind": "random", "steps": 9}}
    results = {
        form: run_check(gs.load_model(source), images, tmp_path / form, **check)[0]
        for form, source in forms.items()
    }
    wanted = results.pop("torch")
    assert set(verdicts(wanted)) == {"gap", "no_gap_found"}
    for result in results.values():
        assert verdicts(result) == verdicts(wanted)
        scores = [[f.after.score for f in one.findings] for one in (result, wanted)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-4)


@pytest.mark.parametrize("form", ["onnx", "function"])
@pytest.mark.parametrize(
    ("check", "remedy"),
    [
        ({"kind": "invariance", "change": "pixels", "search": "bim"}, "Leave `search` out"),
        ({"kind": "coverage"}, "(?i)torch|keras"),
        ({"kind": "stability", "explainer": "saliency"}, "occlusion|rise"),
    ],
)
def test_a_black_box_is_refused_what_it_cannot_give(forms, tmp_path, form, check, remedy):
    with pytest.raises(gs.InputError, match=remedy):
        run(gs.load_model(forms[form]), noise_images(), tmp_path, {"name": "c", **check})


@pytest.mark.parametrize("file", ["keras", "pt2"])
def test_a_file_is_covered_like_its_torch_twin(forms, tmp_path, file):
    criteria = [{"kind": "nc", "threshold": 0.5}, {"kind": "tknc", "k": 1}]
    check = gs.Coverage(name="c", neurons="deepgauge", criteria=criteria)
    ours, theirs = (
        run(gs.load_model(forms[form]), noise_images(), tmp_path, check)[0]
        for form in ("torch", file)
    )
    assert ours.neurons == theirs.neurons == 6 + 6 + 4 + 4
    assert [s.value for s in ours.scores] == [s.value for s in theirs.scores]


def test_deepgauge_counts_the_published_neurons_of_kerass_vgg19(tmp_path):
    # Neurons do not depend on the image's size, and at 32 px the first dense layer is small.
    vgg = import_keras().applications.VGG19(weights=None, input_shape=(32, 48, 3))
    check = gs.Coverage(name="c", neurons={"kind": "deepgauge", "logits": False}, criteria="nc")
    (result,) = run(gs.load_model(vgg), noise_images(1, 32, 48), tmp_path, check)
    assert result.neurons == 16_168


@pytest.mark.parametrize(
    ("fields", "last"),
    [
        ({"task": "segmentation"}, []),
        ({"outputs": "yolov8"}, [nn.Flatten(2), nn.Sigmoid()]),
        ({"task": "regression"}, [nn.AdaptiveAvgPool2d(1)]),
        ({"task": "multilabel"}, [nn.AdaptiveAvgPool2d(1)]),
    ],
)
def test_coverage_works_for_every_task(tmp_path, fields, last):
    network = nn.Sequential(nn.Conv2d(3, 5, 3), nn.ReLU(), nn.Conv2d(5, 7, 1), *last)
    criteria = [{"kind": "tknc", "k": 2}, "snac"]
    check = gs.Coverage(name="c", profile=gs.load_data(noise_images()), criteria=criteria)
    (result,) = run(gs.load_model(network, **fields), noise_images(), tmp_path, check)
    assert (result.status, result.neurons) == ("measured", 12)
    assert result.scores[0].value >= 4 / 12
    assert result.scores[1].value == 0


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_a_hub_classifier_matches_its_pipeline_and_runs_every_check(tmp_path, name):
    photo = tmp_path / "cat.png"
    Image.fromarray(data.chelsea()).save(photo)
    invariance, coverage, stability = run(
        f"hf:{name}",
        photo,
        tmp_path / "out",
        gs.Invariance(
            name="noise",
            change={"kind": "pixels", "epsilon": "8/255"},
            expect={"kind": "stays_in", "classes": "cat"},
            search={"kind": "gradient", "steps": 2},
            evidence=False,
        ),
        gs.Coverage(name="reach", criteria="tknc"),
        gs.Stability(name="maps", nb_samples=1, fidelity_steps=0, sanity=False),
    )
    (finding,), classify = invariance.findings, pipeline("image-classification", name)
    for outcome, file in (
        (finding.before, photo),
        (finding.after, tmp_path / "out" / finding.image),
    ):
        theirs, ours = classify(str(file), top_k=10), outcome.answer.top
        assert theirs[0]["label"].split(",")[0] == ours[0].label
        assert [c.probability for c in ours] == pytest.approx(
            [c["score"] for c in theirs], abs=1e-3
        )
    assert finding.after.score < finding.before.score
    assert 0 < coverage.scores[0].value < 1
    assert stability.scores[0].value > 0


def test_an_exported_program_is_profiled_and_explained_like_its_torch_twin(forms, tmp_path):
    checks = (
        gs.Coverage(name="c", profile=gs.load_data(noise_images(7, seed=1)), criteria=["nbc"]),
        gs.Stability(name="s", explainer=["saliency", "gradcam"], nb_samples=4),
    )
    ours, theirs = (
        [score.value for result in results for score in result.scores]
        for form in ("torch", "pt2")
        for results in [run(forms[form], noise_images(), tmp_path, *checks)]
    )
    assert None not in ours
    assert theirs == pytest.approx(ours, rel=1e-3)
