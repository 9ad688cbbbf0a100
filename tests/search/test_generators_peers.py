"""The generators against Foolbox, and at ImageNet size."""

import json
import subprocess
import sys
import warnings

import pytest
import torch

import gapsight as gs
import lenets
from gapsight.data.png import read_png
from gapsight.search import BIM, CW, FGSM
from support.small import noise_images, run_check, small_cnn

with warnings.catch_warnings(action="ignore"):
    foolbox = pytest.importorskip("foolbox")

EPSILON = 20 / 255
BOUNDED = {"kind": "pixels", "epsilon": EPSILON}


@pytest.fixture(params=["random network", "LeNet-5"])
def subject(request):
    """A network, images, and a class that it gives none of them."""
    if request.param == "random network":
        network, images = small_cnn(), noise_images(12)
        with torch.no_grad():
            network[-1].weight *= 30
    else:
        folder = request.getfixturevalue("reference_data")
        weights = folder / "lenet" / "lenet5.safetensors"
        network = gs.load_model(f"{lenets.__file__}:lenet5", weights=weights).module.eval()
        digits = gs.load_data(folder / "mnist" / "t10k-images-idx3-ubyte.gz").read(range(12), None)
        images = torch.stack([sample.image for sample in digits])
    logits = network(images)
    given = logits.argmax(1).tolist()
    return network, images, next(k for k in range(logits.shape[1]) if k not in given)


def ours(network, images, change, search):
    result, folder = run_check(network, images, change=change, search=search)
    return torch.stack([read_png(folder / finding.image) for finding in result.findings])


def theirs(attack, network, images, target=None, epsilon=EPSILON):
    labels = network(images).argmax(1)
    goal = labels if target is None else foolbox.TargetedMisclassification(labels * 0 + target)
    model = foolbox.PyTorchModel(network, (0, 1), device="cpu")
    return (attack(model, images, goal, epsilons=epsilon)[1] * 255).round() / 255


def in_double(network):
    """Cross-entropy's gradient loses its digits in float32 once the model is very sure."""
    return lambda attack, images, target=None: theirs(
        attack, network.double(), images.double(), target
    ).float()


def test_fgsm_makes_the_same_images(subject):
    network, images, _ = subject
    made = ours(network, images, BOUNDED, FGSM())
    same = made == in_double(network)(foolbox.attacks.FGSM(), images)
    assert same.float().mean() > 0.999


@pytest.mark.parametrize("targeted", [False, True])
def test_bim_makes_the_same_images(subject, targeted):
    network, images, target = subject
    target = target if targeted else None
    # On a flat background, the last bit of a sum decides where max pooling sends the gradient.
    images = (images * 200 + 55 * noise_images(len(images), *images.shape[2:], 1)).round() / 255
    made = ours(network, images, BOUNDED, BIM(steps=6, step_size=4 / 255, target=target))
    attacks = [
        foolbox.attacks.LinfBasicIterativeAttack(abs_stepsize=4 / 255, steps=n) for n in range(1, 7)
    ]
    iterates = torch.stack([in_double(network)(attack, images, target) for attack in attacks])
    same = (iterates == made).flatten(2).all(2)
    # Foolbox returns its last image and gapsight its worst, which is nearly always the last.
    assert same.any(0).all()
    assert same[-1].sum() >= len(images) - 2


@pytest.mark.parametrize("targeted", [False, True])
def test_cw_succeeds_as_often_and_comes_as_near(subject, targeted):
    network, images, target = subject
    target = target if targeted else None
    # Without some confidence, rounding to 8 bits undoes most of Foolbox's images.
    attack = foolbox.attacks.L2CarliniWagnerAttack(
        binary_search_steps=5, steps=150, stepsize=0.1, initial_const=1, confidence=0.05
    )

    def wins_and_median(made):
        answers = network(made).argmax(1)
        won = answers != network(images).argmax(1) if target is None else answers == target
        return won.sum(), (made - images).flatten(1).norm(dim=1)[won].quantile(0.5)

    wins, median = wins_and_median(ours(network, images, "pixels", CW(target=target)))
    their_wins, their_median = wins_and_median(theirs(attack, network, images, target, None))
    assert wins == len(images)
    assert their_wins >= len(images) / 2
    assert median <= 1.1 * their_median


AT_IMAGENET_SIZE = """
import json, re, pathlib
import skimage.data
from PIL import Image
import gapsight as gs

cat = Image.fromarray(skimage.data.chelsea()).resize((224, 224))
search = {"kind": "jsma", "target": "street sign", "steps": 100}
check = gs.Invariance(name="jsma", change="pixels", search=search, evidence=False)
suite = gs.Suite(model="timm:resnet18.a1_in1k", data=gs.load_data([cat]), checks=[check])
(finding,) = gs.run(suite, "out", device="cpu").checks[0].findings
# Unlike getrusage, this does not inherit the peak of the process that started this one.
peak = re.search(r"VmHWM:\\s*(\\d+) kB", pathlib.Path("/proc/self/status").read_text())[1]
print(json.dumps([finding.verdict, finding.stopped, finding.after.answer.label, int(peak) * 1024]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_jsma_reaches_a_target_on_resnet18_within_100_steps_and_2_gb(tmp_path):
    command = [sys.executable, "-c", AT_IMAGENET_SIZE]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    *outcome, peak = json.loads(done.stdout.splitlines()[-1])
    assert outcome == ["gap", "goal", "street sign"]
    assert peak < 2e9
