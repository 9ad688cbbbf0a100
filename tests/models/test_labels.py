import pytest

from gapsight import InputError
from gapsight.models.imagenet import imagenet_labels, imagenet_of, labels_named
from gapsight.models.labels import Labels


@pytest.mark.parametrize("label", ["street sign", "Street_Sign", "n06794110", "919", 919])
def test_a_class_is_found_by_name_id_or_number(label):
    assert imagenet_labels().find(label) == [919]


@pytest.mark.parametrize(("name", "numbers"), [("crane", "134 or 517"), ("maillot", "638 or 639")])
def test_an_ambiguous_name_is_refused(name, numbers):
    with pytest.raises(InputError, match=numbers):
        imagenet_labels().find(name)


def test_groups_hold_what_people_mean():
    labels = imagenet_labels()
    assert labels.find("car") == [407, 436, 468, 511, 609, 627, 656, 661, 751, 817]
    vehicles = {labels.names[index] for index in labels.find("vehicle")}
    assert {"golfcart", "tractor", "school bus", "pickup", "car wheel", "grille"} <= vehicles
    assert not {"street sign", "airliner", "speedboat"} & vehicles
    assert [len(labels.find(group)) for group in ("dog", "cat", "bird")] == [118, 5, 59]


def test_names_are_never_matched_by_position():
    assert Labels.numbered(11).find("10") == [10]
    with pytest.raises(InputError, match="have no names"):
        Labels.numbered(2).find("cat")


def test_a_background_class_shifts_imagenets_ids_and_groups():
    labels = labels_named(["background", *imagenet_labels().names])
    assert labels.find("n01440764") == labels.find("Tinca tinca") == [1]
    assert labels.find("cat") == [282, 283, 284, 285, 286]


def test_the_larger_imagenets_have_names_and_ids_but_no_groups():
    known = imagenet_of(21843)
    assert (known.name(0), known.find("n00004475"), known.groups) == ("organism", [0], {})
    assert labels_named(list(known.names)).find("n00004475") == [0]
    assert imagenet_of(21000) is None


def test_a_class_number_may_be_spelt_as_spreadsheets_do():
    labels = Labels.numbered(2000)
    assert labels.find("17.0") == labels.find("1.7E+01") == [17]
    for unclear in ("1.000", "1,000", "1.5", "1e999"):
        with pytest.raises(InputError, match="no class"):
            labels.find(unclear)
