import gc
import itertools
import pickle

import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, Subset, SubsetRandomSampler, TensorDataset
from torchvision.datasets import ImageFolder

import gapsight as gs
from gapsight.core.sample import Unreadable
from gapsight.data import streamed
from support.small import noise_images

IMAGES, LABELS = noise_images(5), torch.tensor([3, 1, 4, 1, 5])
PAIRS = TensorDataset(IMAGES, LABELS)


class Stream(IterableDataset):
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


class Computed:
    def __init__(self, item):
        self.item = item

    def __len__(self):
        return 5

    def __getitem__(self, index):
        return self.item(index)


def everything(data):
    return data.read(range(len(data)))


@pytest.mark.parametrize(
    "given",
    [
        PAIRS,
        DataLoader(PAIRS, batch_size=2, shuffle=True, drop_last=True),
        DataLoader(PAIRS, batch_size=None),
        DataLoader(PAIRS, batch_size=2, collate_fn=lambda items: tuple(zip(*items, strict=True))),
        DataLoader(PAIRS, batch_size=2, collate_fn=lambda items: items),
        DataLoader(range(5), collate_fn=lambda k: {"pixel_values": IMAGES[k], "labels": LABELS[k]}),
        Stream(list(PAIRS)),
        DataLoader(Stream(list(PAIRS)), batch_size=3),
        Computed(lambda k: {"Image": IMAGES[k].permute(1, 2, 0).numpy(), "label": LABELS[k]}),
    ],
)
def test_every_kind_gives_the_same_samples_and_no_fingerprint(given):
    data = gs.load_data(given)
    samples = everything(data)
    assert [(s.id, s.label) for s in samples] == [("0", 3), ("1", 1), ("2", 4), ("3", 1), ("4", 5)]
    assert torch.equal(torch.stack([s.image for s in samples]), IMAGES)
    assert data.fingerprint(range(5)) is None
    assert not data.notes
    assert data.row_labels() == LABELS.tolist()


def test_a_loader_keeps_to_its_samplers_part():
    data = gs.load_data(DataLoader(PAIRS, sampler=SubsetRandomSampler([4, 2])))
    assert [(s.id, s.label) for s in everything(data)] == [("2", 4), ("4", 5)]


@pytest.mark.parametrize("wrap", [TensorDataset, Stream])
def test_normalised_values_are_refused_with_the_remedy(wrap):
    with pytest.raises(gs.InputError, match=r"Item 0 .* normalised.*'mean' and 'std'"):
        gs.load_data(wrap((IMAGES - 0.45) / 0.22))


def test_image_folders_are_labelled_by_name_and_not_by_position(tmp_path):
    for name in ("1", "10", "2"):
        (tmp_path / name).mkdir()
        Image.new("RGB", (9, 6)).save(tmp_path / name / "a.png")
    samples = everything(gs.load_data(Subset(ImageFolder(tmp_path), [1, 2])))
    assert [sample.label for sample in samples] == ["10", "2"]


def test_joined_image_folders_keep_their_own_names(tmp_path):
    for name in ("a/cat", "a/dog", "b/bird", "b/cat"):
        (tmp_path / name).mkdir(parents=True)
        Image.new("RGB", (9, 6)).save(tmp_path / name / "a.png")
    joined = ImageFolder(tmp_path / "a") + Subset(ImageFolder(tmp_path / "b"), [1, 0])
    labels = [sample.label for sample in everything(gs.load_data(joined))]
    assert labels == ["cat", "dog", "cat", "bird"]
    data = gs.load_data(joined)
    for file in tmp_path.rglob("*.png"):
        file.unlink()
    assert data.row_labels() == labels


def test_one_failing_item_spares_the_rest():
    found = everything(gs.load_data(Computed(lambda k: IMAGES[k] * (1 // k * 0 + 1))))
    assert [isinstance(one, Unreadable) for one in found] == [True] + [False] * 4
    assert "ZeroDivisionError" in found[0].reason


def test_random_transforms_get_a_note():
    assert "random transforms" in gs.load_data(Computed(lambda _: torch.rand(3, 6, 9))).notes[0]


def test_boxes_are_no_label():
    data = gs.load_data(Computed(lambda k: (IMAGES[k], {"boxes": torch.ones(1, 4)})))
    assert everything(data)[0].label is None


def test_an_endless_stream_needs_a_limit(monkeypatch):
    monkeypatch.setattr(streamed, "MOST_STORED_ITEMS", 20)
    with pytest.raises(gs.InputError, match="Give 'limit'"):
        gs.load_data(Stream(itertools.cycle(IMAGES)))
    data = gs.load_data(Stream(itertools.cycle(IMAGES)), limit=7)
    assert torch.equal(everything(pickle.loads(pickle.dumps(data)))[6].image, IMAGES[1])


def test_a_stream_is_refused_on_a_machine_that_lacks_its_file():
    sent = pickle.dumps(gs.load_data(Stream(IMAGES)))
    gc.collect()  # The file goes with the original.
    with pytest.raises(gs.InputError, match="another machine"):
        pickle.loads(sent)
