import shlex

import numpy as np
import pytest
from PIL import Image

from gapsight.checks.results import CheckResult
from gapsight.engine.records import Step
from support.reports import Page, finding, invariance, outcome, results, tallied

RED, GREEN, BLUE = (200, 0, 0), (0, 200, 0), (0, 0, 200)


def halves(left, right):
    image = Image.new("RGB", (60, 40), left)
    image.paste(right, (30, 0, 60, 40))
    return image


@pytest.fixture
def pictured(tmp_path):
    halves(RED, GREEN).save(tmp_path / "original.png")
    halves(RED, BLUE).save(tmp_path / "worst #1.png")
    halves("black", "white").convert("L").save(tmp_path / "region.png")
    halves(GREEN, BLUE).save(tmp_path / "strip.png")
    return finding(
        original="original.png",
        image="worst #1.png",
        region="region.png",
        strip="strip.png",
        strip_steps=(Step(step=0, score=1), Step(step=4, score=0)),
        frame=(30, 0, 60, 40),
        input_size=(16, 12),
        visible=0.58,
    )


def colours(image):
    return {colour for _, colour in image.getcolors()}


def test_each_picture_shows_what_its_caption_says(tmp_path, pictured):
    page = Page(results(tmp_path, invariance(pictured)))
    assert colours(page.picture("Original")) == {RED, GREEN}
    assert colours(page.picture("Worst image")) == {RED, BLUE}
    assert colours(page.picture("Step 0")) == {GREEN}
    assert colours(page.picture("Step 4")) == {BLUE}
    seen = page.picture("What the model sees")
    assert (seen.size, colours(seen)) == ((12, 16), {BLUE})
    region = page.picture("Region")
    assert region.getpixel((45, 20)) == GREEN
    assert max(region.getpixel((10, 20))) < 50
    assert "The model sees 58% of it" in page.text


def test_a_frame_past_the_edge_shows_padding(tmp_path, pictured):
    padded = pictured.model_copy(update={"frame": (0, -10, 60, 50), "input_size": (60, 60)})
    seen = Page(results(tmp_path, invariance(padded))).picture("What the model sees")
    assert [seen.getpixel((5, y)) for y in (5, 30, 55)] == [(0, 0, 0), RED, (0, 0, 0)]


def test_sixteen_bit_grey_keeps_its_brightness(tmp_path):
    Image.fromarray(np.full((8, 12), 100 * 257, np.uint16)).save(tmp_path / "deep.png")
    page = Page(results(tmp_path, invariance(finding(original="deep.png"))))
    assert colours(page.picture("Original")) == {(100, 100, 100)}


def test_the_page_loads_nothing_and_links_to_no_file(tmp_path, pictured):
    page = Page(results(tmp_path, invariance(pictured)))
    loaded = [each["src"] for _, each in page.elements if "src" in each]
    loaded += [each["href"] for each in page.all("link")]
    assert loaded
    assert all(address.startswith("data:") for address in loaded)
    assert "url(" not in page.path.read_text(encoding="utf-8")
    assert {link["href"] for link in page.all("a")} == {"#check-1"}
    files = {one["data-file"] for one in page.all("button") if "data-file" in one}
    assert files == {"original.png", "worst #1.png", "region.png"}


def test_a_missing_image_costs_only_its_picture(tmp_path, pictured):
    (tmp_path / "worst #1.png").unlink()
    page = Page(results(tmp_path, invariance(pictured)))
    assert "The image file is missing." in page.text
    assert colours(page.picture("Original")) == {RED, GREEN}


def test_top_classes_before_and_after_and_the_mistake_are_named(tmp_path):
    text = Page(results(tmp_path, tallied(finding()))).text
    assert "Top classes before minivan 87.5% runner-up 12.5%" in text
    assert "Top classes after street sign 87.5% runner-up 12.5%" in text
    assert "Mistaken for street sign (1)" in text


def test_neighbours_in_a_gallery_have_similarities_and_no_percentages(tmp_path):
    check = tallied(finding(), settings={"expect": {"kind": "keeps_neighbour"}})
    assert "Nearest in the gallery before minivan 0.88" in Page(results(tmp_path, check)).text


def test_a_gap_by_a_drop_alone_is_mistaken_for_nothing(tmp_path):
    dropped = finding(after=outcome("minivan", 0.3, 0.1).model_copy(update={"margin": -0.1}))
    assert "Mistaken for" not in Page(results(tmp_path, tallied(dropped))).text


def test_the_chart_puts_each_step_at_its_score(tmp_path):
    (line,) = Page(results(tmp_path, invariance(finding()))).all("polyline")
    x, y = np.array([point.split(",") for point in line["points"].split()], float).T
    assert (x - x[0]) / (x[-1] - x[0]) == pytest.approx([0, 0.25, 1], abs=0.01)
    assert y[0] < y[-1]
    assert (y[-1] - y) / (y[-1] - y[0]) == pytest.approx([1, 0.5, 0], abs=0.01)


def test_gaps_come_first_and_what_is_left_out_is_counted(tmp_path):
    held = [finding(f"held-{number}.jpg", "no_gap_found") for number in range(1100)]
    page = Page(results(tmp_path, invariance(*held, finding("broke.jpg"))))
    assert page.text.index("broke.jpg") < page.text.index("held-0.jpg")
    assert page.text.count("Top classes before") == 12
    assert page.text.count("held-") == 999
    assert "Left out of this page: 101 more findings (101 no gap found)" in page.text
    assert "robust" not in page.text.lower()


def test_failed_checks_come_first(tmp_path):
    held, broke = invariance(name="held", status="passed"), invariance(name="broke")
    text = Page(results(tmp_path, held, broke)).text
    assert text.index("broke") < text.index("held")


def test_a_finding_with_nothing_but_a_reason(tmp_path):
    empty = finding(
        verdict="inconclusive", reason="The region is empty.", before=None, after=None, steps=()
    )
    text = Page(results(tmp_path, invariance(empty, status="inconclusive"))).text
    assert "The region is empty." in text
    assert "None" not in text


def test_users_text_stays_text(tmp_path):
    markup = "\"'><script>alert(1)</script>{{ 7 * 7 }}"
    found = finding(
        markup + "\udcff", label=markup, words=markup, after=outcome(markup, 0, -1), notes=[markup]
    )
    check = invariance(found, name=markup, statement=markup, score_name=markup, notes=[markup])
    page = Page(results(tmp_path, check, suite=markup, notes=[markup]))
    assert len(page.all("script")) == 1
    assert markup + r"\udcff" in page.text


def test_an_unknown_kind_shows_its_own_fields(tmp_path):
    class Latency(CheckResult):
        milliseconds: dict[str, float]

    check = Latency(
        name="fast", kind="../html", status="measured", summary="Timed.", milliseconds={"p50": 3.5}
    )
    text = Page(results(tmp_path, check)).text
    assert "1 check: 1 measured" in text
    assert 'milliseconds {"p50": 3.5}' in text


def test_the_page_says_how_to_repeat_the_run(tmp_path):
    text = Page(results(tmp_path, invariance(), suite="my suite.yaml")).text
    out = shlex.quote(str(tmp_path / "repeat"))
    assert f"gapsight run 'my suite.yaml' --out {out} --device cpu --fresh" in text
    assert "Seed 7" in text
    assert "f00d" in text
