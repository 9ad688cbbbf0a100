"""A small version of the benchmark of discover, on real photos."""

from discover import cases, examining, real, tables


def test_a_planted_flag_is_proved_and_its_twin_is_spared(reference_data, tmp_path):
    case, folder, quick = cases.TUNING[0], tmp_path / "flag", ("overlay", "capture")

    record = examining.examine(reference_data, case, folder, only=quick)

    assert tables.is_strong(record)
    assert tables.is_weak_twin(record)
    assert tables.comes_first(record["planted"])
    assert not any(map(tables.is_false, tables.shortcuts(record["planted"])))
    assert max(tables.errors(record)) <= 15
    assert [cue["is"] for cue in record["twin"]["cues"] if cue["is"]] == ["flag"]
    assert tables.shortcuts(record["twin"]) == []
    assert examining.shuffled(reference_data, case, folder, only=quick)["shortcuts"] == []
    in_suite = examining.suite_results(reference_data, case, folder)
    assert tables.fails(in_suite["planted"])
    assert not tables.fails(in_suite["twin"])


def test_a_mark_that_is_the_label_is_no_shortcut(reference_data, tmp_path):
    case = next(one for one in cases.REPORTED if one.labels == ("class_a", "class_b"))

    run = examining.examine(reference_data, case, tmp_path, only=["overlay"])["planted"]

    assert run["true"]["badge"] >= tables.STRONG
    assert [(cue["is"], cue["verdict"]) for cue in run["cues"]] == [("badge", "unsure")]
    assert run["status"] == "inconclusive"


def test_snow_is_named_among_the_wolves(reference_data, tmp_path):
    (check,) = real.wolves(reference_data, tmp_path, classes=["wolf"], only=["part"]).checks

    assert (check.cues[0].id, check.cues[0].verdict) == ("part-wolf-snow", "shortcut")
