import csv
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import gapsight as gs
from gapsight.checks.shortcuts.results import Example, Triple
from gapsight.report import html
from gapsight.report.lead import lead_of
from gapsight.report.terminal import print_summary
from support.reports import Page, cue, effect, graded, results, tallied, with_cues

COLOURS = {"where": (255, 255, 0), "before": (255, 0, 0), "after": (0, 255, 0), "control": (0,) * 3}
ANSWERS = "husky (0.97)", "wolf (0.81)", "husky (0.95)"
PICTURES = {
    "examples": [Example(sample="wolf/7.jpg", image="where.png")],
    "alone": ["alone.png"],
    "put_in_pictures": [
        Triple(
            sample="h",
            before="before.png",
            after="after.png",
            control="control.png",
            answers=ANSWERS,
        )
    ],
}


@pytest.fixture
def folder(tmp_path):
    for name, colour in COLOURS.items():
        Image.new("RGB", (30, 20), colour).save(tmp_path / f"{name}.png")
    alone = Image.new("RGBA", (300, 200), (255, 0, 255, 0))
    alone.paste((255, 255, 255, 255), (270, 180, 300, 190))
    alone.save(tmp_path / "alone.png")
    return tmp_path


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_a_card_has_each_picture_beside_its_answer(folder):
    page = Page(results(folder, with_cues(cue(**PICTURES))))
    titles = "Where it occurs", "Before", "Cue put in", "Control"
    assert [page.picture(title).getpixel((5, 5)) for title in titles] == list(COLOURS.values())
    assert "Before husky (0.97) Cue put in wolf (0.81) Control husky (0.95)" in page.text
    assert "The cue alone Model-labelled" in page.text
    alone = np.asarray(page.picture("The cue alone"))
    assert (alone == alone[..., :1]).all()  # What is transparent does not show.
    assert 0.1 < (alone == 255).mean() < 0.4


def test_a_card_gives_its_proof(folder):
    text = Page(results(folder, with_cues(cue()))).text
    for told in (
        "wolf 20 of 20 (84% to 100%) Other classes 4 of 24 (7% to 36%)",
        "p = 0.004, corrected for 9 cues suggested",
        "become wolf: Cue put in 8 of 20 (22% to 61%) Control 1 of 20",
        "+35 points (15 to 45)",
        "stop being wolf: Cue taken out 3 of 20",
        "+2.1 (1.8 to 2.4)",
        "-2.1 (-2.4 to -1.8)",
        "p < 0.001, corrected for 5 cues tested",
        "wolf, without it no such photo husky, with it 1 of 4",
    ):
        assert told in text


@pytest.mark.parametrize(
    ("found", "answer"),
    [
        (effect(8), "Yes."),
        (effect(1), "It pulls, but few answers turn."),
        (effect(8, p_value=0.2), "Not beyond chance."),
        (effect(0, p_value=0.9), "Not measurably."),
    ],
)
def test_a_card_answers_in_a_word(folder, found, answer):
    text = Page(results(folder, with_cues(cue(taken_out=found)))).text
    assert f"Does taking it out? {answer}" in text


def test_the_page_opens_on_the_cards_in_the_order_that_they_matter(folder):
    cues = (
        cue("Logo", review="accepted"),
        cue("Snow"),
        cue("Collar", "unsure"),
        cue("Fur", "object"),
        cue("Grass", "unused"),
    )
    page = Page(results(folder, tallied(graded()), with_cues(*cues)))
    names = "Snow", "Collar", "Logo", "Grass", "Fur"
    assert in_order(page.text, *(f"The sentence of {name}" for name in names), "Worst change")
    assert in_order(page.text, "Snow makes the model say wolf.", "1 other check failed too.")
    cards = [one for one in page.all("details") if one.get("class", "").startswith("cue")]
    assert ["open" in card for card in cards] == [True, True, False, False, False]


def test_the_first_screen_speaks_of_the_cues(folder):
    def answers(*cues, **fields):
        lead = lead_of(results(folder, with_cues(*cues, **fields)))
        return [" ".join(lines) for lines in lead.answers.values()]

    broke, badly, _ = answers(cue(), cue("Sky"), cue("Grass", "unused"))
    assert "1 more shortcut: sky, toward wolf. Good news" in broke
    assert "40% of other photos become wolf" in badly
    assert "right on 1 of the 4 husky photos with it" in badly
    assert "Without it, 90% of its photos" in answers(cue(taken_out=effect(18)))[1]
    assert "get wolf into their first 10 answers" in answers(cue(put_in=effect(8, top=10)))[1]
    broke, trust, _ = answers(cue("Collar", "unsure"), left_out=["Left out parts."])
    assert "Unsure of 1 cue: collar, toward wolf" in broke
    assert in_order(trust, "This is not a pass.", "outside the object", "Left out parts.")
    broke, trust, _ = answers(cue("Grass", "unused"))
    assert in_order(broke, "No shortcut was found.", "Good news")
    assert "parts and probes that turn at least 10%" in trust
    assert "No shortcut" not in answers(cue(review="accepted"))[0]


def test_every_other_output_names_the_cue(folder, capsys):
    sentence = f"Snow makes the model say wolf. {'It is so. ' * 40}The end."
    run = results(folder, with_cues(cue(sentence=sentence, **PICTURES)), tallied(graded()))
    html.write_report(run)
    print_summary(run)
    check = run["shortcuts"]
    junit = ElementTree.parse(folder / "junit.xml").find(".//failure").text
    markdown = (folder / "summary.md").read_text(encoding="utf-8")
    for text in (capsys.readouterr().out, junit, markdown, check._repr_html_()):
        assert in_order(text, "shortcut: part-wolf-snow", sentence, "model-labelled")
    assert in_order(check.explain_failure(), "part-wolf-snow", sentence)
    assert check._repr_html_().count("<img") == 4
    with (folder / "findings.csv").open(encoding="utf-8-sig", newline="") as stream:
        of_cue, of_gap = csv.DictReader(stream)
    assert (of_cue["id"], of_cue["put_in_net"], of_cue["sample"]) == ("part-wolf-snow", "0.35", "")
    assert (of_gap["id"], of_gap["sample"]) == ("", "car.jpg")


def test_the_terminal_keeps_the_good_news_short(folder, capsys):
    print_summary(results(folder, with_cues(*(cue(name, "unused") for name in "ABCDE"))))
    printed = capsys.readouterr().out
    assert "good news: a, toward wolf; b, toward wolf; c, toward wolf; and 2 more" in printed
    assert "The sentence" not in printed


def test_a_probe_has_its_pictures_and_claims_no_occurrence(folder):
    probe = cue(family="probe", occurrence=None, taken_out=None, groups=(), **PICTURES)
    page = Page(results(folder, with_cues(probe)))
    assert [one["alt"] for one in page.all("img")] == [
        "The cue alone",
        "Before",
        "Cue put in",
        "Control",
    ]
    assert "Does it go with" not in page.text


def test_names_stay_text(folder):
    markup = "\"'><script>alert(1)</script>`x`{{ 7 * 7 }}"
    fields = dict.fromkeys(("toward", "sentence", "reason", "review_note"), markup)
    check = with_cues(cue(markup, **fields), left_out=[markup], classes=[markup])
    page = Page(results(folder, check))
    assert len(page.all("script")) == 1
    assert f"{markup} makes the model say {markup}" in page.text
    assert "<script" not in check._repr_html_()
    assert "<script" not in (folder / "summary.md").read_text(encoding="utf-8").replace("\\<", "")


def test_a_full_page_gives_up_pictures_but_no_card(folder, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(200, 300, 3), dtype=np.uint8)
    Image.fromarray(noise).save(folder / "before.png")
    run = results(folder, with_cues(*(cue(f"Part{n}", **PICTURES) for n in range(6))))
    most = html.write_report(run).stat().st_size * 2 // 3
    monkeypatch.setattr(html, "MOST_BYTES", most)
    page = Page(run)
    assert page.path.stat().st_size <= most
    assert page.text.count("The sentence of") == 6
    assert 0 < page.text.count("too full for this cue's pictures") < 6


def test_a_cue_that_one_run_lacks_is_not_called_gone(folder):
    a = with_cues(cue(), cue("Sky"))
    b = with_cues(cue("Snow", "unused", turned=1), left_out=["Left out probes."])
    (check,) = gs.compare(results(folder, a), results(folder, b)).checks
    figures = {one.name: (one.a, one.b) for one in check.measures}
    assert (figures["part-wolf-snow"], figures["part-wolf-sky"]) == ((0.35, 0), (0.35, None))
    assert in_order(" ".join(check.sentences()), "B: Left out", "B has no figure for part-wolf-sky")
