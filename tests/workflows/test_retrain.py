import json
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from typer.testing import CliRunner

import gapsight as gs
from gapsight.checks.invariance.findings import Finding
from gapsight.cli import app
from gapsight.data.png import write_png
from gapsight.workflows.retrain import generating, learning, proving, splitting
from gapsight.workflows.retrain.results import Fates
from gapsight.workflows.retrain.splitting import Source, split
from support import tasks
from support.project import write_suite
from support.small import StrongestChannel, noise_images
from support.tinted import Tinted, tinted_images

HUE = {"kind": "invariance", "name": "hue", "change": "hue", "search": {"steps": 12}}
SHIFT = HUE | {"name": "shift", "change": "shift"}
MODEL = {"source": "nets.py:Tinted", "weights": "model.safetensors", "labels": ["dark", "bright"]}
QUICK = {"epochs": 1, "steps": 2, "learning_rate": 1e-3, "probes": False}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def lay_out(folder, *checks, count=8):
    (folder / "nets.py").write_text("from support.tinted import Tinted\nalive = Tinted()")
    save_file(Tinted().state_dict(), folder / "model.safetensors")
    for row, (image, label) in enumerate(zip(*tinted_images(count), strict=True)):
        write_png(folder / "photos" / MODEL["labels"][label] / f"{row}.png", image)
    return write_suite(folder, *checks, model=MODEL)


def live_suite(model, *checks, count=8, labelled=True):
    images, labels = tinted_images(count)
    data = gs.load_data(images, labels=labels if labelled else None)
    return gs.Suite(model=model, data=data, checks=checks or [HUE])


@pytest.fixture
def searched(monkeypatch):
    """The change and the sample of every search that training makes."""
    seen, search = [], generating.Generator._search

    def noting(self, model, statement, cases):
        seen.extend((statement.check, case.sample.id) for case in cases)
        return search(self, model, statement, cases)

    monkeypatch.setattr(generating.Generator, "_search", noting)
    return seen


def test_the_defaults_repair_a_shortcut_on_images_that_training_never_saw(tmp_path, searched):
    suite, out = lay_out(tmp_path, HUE, count=48), tmp_path / "out"
    done = command("retrain", suite, "--out", out)
    assert done.exit_code == 0, done.output
    assert "hue: 12 of 12 earlier gaps repaired." in done.output
    report = json.loads((out / "retraining.json").read_text())
    assert (report["format"], report["accuracy"]["after"]["count"]) == (1, 12)
    assert [one["role"] for one in report["statements"]] == ["trained", "probe", "probe", "probe"]
    assert report["search_seed"] != report["seed"]
    assert {sample for _, sample in searched} == set(report["trained_on"])
    assert len({*report["trained_on"], *report["held_out"]}) == 48
    tested = gs.Results.load(out / "after")["hue"].findings
    assert [one.sample for one in tested] == report["held_out"]
    # Independently of any search: the saved weights answer alike however the channels are turned.
    repaired = gs.load_model(f"{tmp_path}/nets.py:Tinted", weights=out / "model.safetensors")
    images, labels = tinted_images(10, seed=1)
    for turn in (1, 2):
        assert torch.equal(repaired(images.roll(turn, 1)).argmax(1), labels)
    assert not torch.equal(Tinted().eval()(images.roll(1, 1)).argmax(1), labels)


def test_a_live_module_is_untouched_and_batch_norm_keeps_its_statistics(tmp_path):
    module = Tinted().train()
    module.norm.requires_grad_(False)
    state = {name: value.clone() for name, value in module.state_dict().items()}
    random_state = torch.get_rng_state()
    with torch.inference_mode():
        report = gs.retrain(live_suite(module), tmp_path, **QUICK)
    assert module.training
    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(weight.grad is None for weight in module.parameters())
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    saved = load_file(report.weights)
    changed = {name for name in state if not torch.equal(saved[name], state[name])}
    assert changed <= {"head.weight", "head.bias"}
    assert "head.weight" in changed


def test_a_module_that_the_suite_names_is_untouched_too(tmp_path):
    lay_out(tmp_path, HUE)
    suite = write_suite(tmp_path, HUE, model={"source": "nets.py:alive", "labels": MODEL["labels"]})
    gs.retrain(suite, tmp_path / "out", **QUICK)
    alive = gs.load_model(f"{tmp_path}/nets.py:alive").module
    assert torch.equal(alive.head.weight, Tinted().head.weight)


def test_the_users_weights_are_never_overwritten(tmp_path):
    suite = lay_out(tmp_path, HUE)
    theirs = (tmp_path / "model.safetensors").read_bytes()
    done = command("retrain", suite, "--out", tmp_path)
    assert (done.exit_code, (tmp_path / "model.safetensors").read_bytes()) == (2, theirs)
    assert "where gapsight writes" in done.output
    assert not (tmp_path / "before").exists()

    out = tmp_path / "out"
    first = gs.retrain(suite, out, **QUICK).weights.read_bytes()
    assert gs.retrain(suite, out, **QUICK).weights.stat().st_size == len(first)
    adopted = Tinted()
    adopted.load_state_dict(load_file(out / "model.safetensors"))
    again = write_suite(tmp_path, HUE, model=MODEL | {"weights": "out/model.safetensors"})
    for given, folder in ((again, out), (live_suite(adopted), out), (again, tmp_path)):
        with pytest.raises(gs.InputError, match="Choose another --out"):
            gs.retrain(given, folder, **QUICK)
    assert (tmp_path / "model.safetensors").read_bytes() == theirs


def test_unchosen_checks_and_invalid_samples_stay_out_of_training(tmp_path, searched):
    suite = lay_out(tmp_path, HUE, SHIFT, count=12)
    gs.run(write_suite(tmp_path, HUE | {"evidence": False}, model=MODEL), tmp_path / "run")
    dark = [f"dark/{row}.png" for row in range(0, 12, 2)]
    marks = [word for sample in dark for word in ("--sample", sample)]
    assert command("accept", tmp_path / "run", "--invalid", *marks).exit_code == 0
    write_suite(tmp_path, HUE, SHIFT, model=MODEL, baseline="suite.baseline.json")
    report = gs.retrain(suite, tmp_path / "out", train=["hue"], **QUICK | {"probes": True})
    assert set(searched) == {("hue", one) for one in report.trained_on if one not in dark}
    assert report.epochs[0].clean.total == len(report.trained_on)
    hue, shift = report.statements
    assert (hue.role, shift.role) == ("trained", "not_trained")
    assert hue.holds.before.total == len(set(report.held_out) - set(dark))
    assert shift.holds.before.total == len(report.held_out)


def test_samples_that_are_wrong_already_train_too(tmp_path, searched):
    images, labels = tinted_images(8)
    suite = gs.Suite(model=Tinted(), data=gs.load_data(images, labels=1 - labels), checks=[HUE])
    report = gs.retrain(suite, tmp_path, **QUICK)
    assert (report.accuracy.before.count, report.statements[0].gap_rate.before.total) == (0, 0)
    assert report.epochs[0].worst.total == len(searched) == 6


@pytest.mark.parametrize("expect", ["keeps_label", "keeps_answer"])
def test_a_model_that_gives_one_answer_to_everything_is_no_repair(tmp_path, monkeypatch, expect):
    def collapse(self, learner, *_):
        with torch.no_grad():
            learner.module.head.weight.zero_()
            learner.module.head.bias.copy_(torch.tensor([1.0, 0]))
        return []

    monkeypatch.setattr("gapsight.workflows.retrain.training.Training.run", collapse)
    suite = live_suite(Tinted(), HUE | {"expect": expect}, count=16, labelled=False)
    report = gs.retrain(suite, tmp_path, held_out=0.5, **QUICK)
    (hue,), bright = report.statements, sum(int(one) % 2 for one in report.held_out)
    assert 0 < bright < 8
    assert (hue.gap_rate.before.count, hue.gap_rate.after.count) == (8, 0)
    # Where its one answer is right, the health check finds that nothing could have failed.
    assert hue.earlier_gaps == Fates(now_wrong=bright, inconclusive=8 - bright)
    assert (hue.holds.after.count, report.accuracy.after.count) == (0, 8 - bright)


def test_every_fate_of_a_gap_is_told_apart():
    def side(**verdicts):
        findings = [Finding.model_construct(sample=k, verdict=v) for k, v in verdicts.items()]
        right = {sample: verdict != "already_wrong" for sample, verdict in verdicts.items()}
        return proving.Side({"hue": SimpleNamespace(findings=findings)}, right)

    before = side(a="gap", b="gap", c="gap", d="gap", e="no_gap_found", f="gap")
    after = side(a="no_gap_found", b="gap", c="already_wrong", d="inconclusive", e="gap", f="gap")
    found = proving.compared("hue", "trained", before, after, invalid={"f"})
    assert set(found.earlier_gaps.model_dump().values()) == {1}
    assert (found.new_gaps, found.gap_rate.after.count, found.gap_rate.after.total) == (1, 2, 3)
    assert (found.holds.after.count, found.holds.after.total) == (1, 5)


def test_the_split_is_stratified_seeded_and_keeps_copies_together():
    classes = [0] * 40 + [1] * 20 + [2] * 4
    sources = [Source(k, f"{k}.png", c, (c,), False, str(k)) for k, c in enumerate(classes)]
    _, held = split(sources, 0.25, seed=0)
    assert [sum(one.label == c for one in held) for c in range(3)] == [10, 5, 1]
    assert set(split(sources[::-1], 0.25, seed=0)[1]) == set(held)
    assert set(split(sources, 0.25, seed=1)[1]) != set(held)
    twice = [Source(k, f"{k}.png", 0, (0,), False, str(k // 2)) for k in range(40)]
    part, held = split(twice, 0.25, seed=0)
    assert len(held) == 10
    assert not {one.content for one in part} & {one.content for one in held}


def test_data_that_does_not_fit_in_memory_gives_the_same_weights(tmp_path, monkeypatch):
    kept = load_file(gs.retrain(live_suite(Tinted()), tmp_path / "a", **QUICK).weights)
    monkeypatch.setattr(splitting, "_BYTES_KEPT", 0)
    read = load_file(gs.retrain(live_suite(Tinted()), tmp_path / "b", **QUICK).weights)
    torch.testing.assert_close(read, kept)


def test_the_trial_gives_delicate_weights_a_lower_rate(tmp_path):
    def rate(scale):
        module = nn.Sequential(Tinted(), nn.Identity())
        module[0].head.weight.data /= scale
        module[0].norm.requires_grad_(False).weight.data *= scale
        images, labels = tinted_images(48)
        labels[:12] = 1 - labels[:12]
        suite = gs.Suite(model=module, data=gs.load_data(images, labels=labels), checks=[HUE])
        return gs.retrain(suite, tmp_path, **QUICK | {"learning_rate": None}).learning_rate

    assert rate(1000) <= rate(1) / 30


@pytest.mark.parametrize("source", ["timm:test_resnet", "torchvision:shufflenet_v2_x0_5"])
def test_the_weights_of_a_zoo_model_load_again(tmp_path, source):
    import timm
    import torchvision

    zoo, name = source.split(":")
    build = timm.create_model if zoo == "timm" else torchvision.models.get_model
    state = build(name, num_classes=2).state_dict()
    save_file(state, tmp_path / "first.safetensors")
    model = {"source": source, "weights": tmp_path / "first.safetensors", "resize": 32, "crop": 32}
    data = gs.load_data([*noise_images(2), *noise_images(2, 20, 14, seed=1)], labels=[0, 1, 0, 1])
    check = HUE | {"search": {"kind": "grid", "steps": 2}}
    report = gs.retrain(gs.Suite(model=model, data=data, checks=[check]), tmp_path, **QUICK)
    loaded = gs.load_model(source, weights=report.weights).module
    assert not torch.equal(loaded.state_dict()["fc.bias"], state["fc.bias"])


class Detached(StrongestChannel):
    def forward(self, images):
        return super().forward(images).detach()


@pytest.mark.parametrize(
    ("model", "options", "told"),
    [
        (Tinted().eval().forward, {}, "Only a torch module"),
        (tasks.BlobDetector(), {}, "Only a classifier"),
        (Detached(), {}, "No gradient reaches"),
        (nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()), {}, "no weights to train"),
        (Tinted(), {"train": ["hew"]}, "no invariance check 'hew'"),
        (Tinted(), {"held_out": 25}, "between 0 and 1"),
        (Tinted(), {"learning_rate": float("nan")}, "above 0"),
        (Tinted(), {"steps": 1}, "2 or more"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(tmp_path, model, options, told):
    with pytest.raises(gs.InputError, match=told):
        gs.retrain(live_suite(model), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_an_exported_program_is_refused_at_its_line(tmp_path):
    lay_out(tmp_path, HUE)
    program = torch.export.export(Tinted().eval(), (tinted_images(2)[0],))
    torch.export.save(program, tmp_path / "model.pt2")
    done = command(
        "retrain", write_suite(tmp_path, HUE, model="model.pt2"), "--out", tmp_path / "o"
    )
    assert done.exit_code == 2
    assert "model: Only a torch module" in done.output


def test_a_ladder_a_guided_search_and_half_precision_go_through(tmp_path, searched):
    ladder = {
        "kind": "invariance",
        "name": "ladder",
        "ladder": ["noise", "hue"],
        "fail_on": "common",
    }
    guided = HUE | {"search": {"kind": "guided", "steps": 8}}
    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(96, 2)
    suite = live_suite(nn.Sequential(*layers).bfloat16(), ladder, guided, count=16)
    report = gs.retrain(suite, tmp_path, **QUICK)
    assert {check for check, _ in searched} == {"ladder", "hue"}
    assert [one.holds.after.total for one in report.statements] == [4, 4]
    assert {value.dtype for value in load_file(report.weights).values()} == {torch.bfloat16}


def test_an_unlabelled_image_is_never_trained_toward_a_class_that_its_check_forbids(
    tmp_path, monkeypatch
):
    targets, step = set(), learning.Learner.step

    def noting(self, examples, *rest):
        targets.update(number for one in examples for number in one.classes)
        return step(self, examples, *rest)

    monkeypatch.setattr(learning.Learner, "step", noting)
    bluish = noise_images(8) * torch.tensor([0.2, 0.5, 1]).view(3, 1, 1)
    check = HUE | {"expect": {"kind": "stays_in", "classes": [0, 1]}}
    suite = gs.Suite(model=StrongestChannel(), data=gs.load_data(bluish), checks=[check])
    report = gs.retrain(suite, tmp_path, **QUICK)
    assert targets == {0, 1}
    assert report.accuracy.before.count == 0


def test_a_guided_search_with_a_saved_profile_is_measured_on_the_new_weights_too(tmp_path):
    module = Tinted()
    coverage = gs.Coverage(name="c", profile=gs.load_data(tinted_images(8)[0]))
    profile = gs.run(live_suite(module, coverage)).folder / "details/c/profile.safetensors"
    check = HUE | {"search": {"kind": "guided", "steps": 8, "profile": str(profile)}}
    report = gs.retrain(live_suite(module, check), tmp_path, **QUICK)
    assert report.statements[0].gap_rate.after.total == 2
