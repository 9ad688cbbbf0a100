import pytest

from gapsight.checks.coverage.results import Added, CoverageResult, LayerFacts, Scale, Score
from gapsight.coverage import KMNC, Criterion
from gapsight.report import coverage_phrases as words
from gapsight.report.sections import section_for
from support.reports import Page, results


def scores(share, patterns):
    layered = {"by_layer": (0.25, 0.75), "least_covered": ("<b>conv[3]",)} if share else {}
    return (
        Score(kind="snac", label="SNAC margin=0", value=share, minimum=0.5, **layered),
        Score(kind="tknp", label="TKNP k=2", value=patterns, is_count=True, k=2),
    )


def coverage(**fields):
    defaults = {
        "name": "adequacy",
        "status": "failed",
        "summary": "The summary.",
        "rule": "deepgauge",
        "neurons": 1480,
        "layers": (LayerFacts(name="<b>conv", neurons=480), LayerFacts(name="fc", neurons=1000)),
        "inputs": 5000,
        "scores": scores(0.135, 4521),
    }
    return CoverageResult(**defaults | fields)


ATTACK = Added(
    check="fgsm", inputs=5000, changed=4900, scores=scores(0.4, 9000), control=scores(0.3, 8000)
)


def test_figures_stand_with_their_rule_and_each_gain_with_its_control(tmp_path):
    text = Page(results(tmp_path, coverage(added=(ATTACK,)))).text
    assert "1,480 neurons (by the rule 'deepgauge')" in text
    assert "failed the tests 13.5% the minimum 50.0% + fgsm 40.0% + its control 30.0%" in text
    assert "the tests 4,521 + fgsm 9,000 + its control 8,000" in text
    assert "100 of them unchanged" in text
    assert "no measure of robustness" in text


def test_layers_are_plotted_and_listed_with_their_names_as_text(tmp_path):
    page = Page(results(tmp_path, coverage()))
    assert [chart["aria-label"] for chart in page.all("svg")] == ["SNAC by layer"]
    assert "1. <b>conv 480 25% 2. fc 1,000 75%" in page.text
    assert "<b>conv[3]" in page.text


def test_a_missing_figure_is_never_shown_as_zero(tmp_path):
    result = coverage(status="inconclusive", inputs=0, scores=scores(None, None))
    assert Page(results(tmp_path, result)).text.count("the tests not measured") == 2
    assert section_for(result).terminal_lines() == []


def test_the_terminal_shows_the_control_too():
    line = section_for(coverage(added=(ATTACK,))).terminal_lines()[0]
    assert line == "SNAC margin=0: 13.5%; with fgsm 40.0% (control 30.0%)"


def test_a_run_that_was_stored_without_a_scale_says_so(tmp_path):
    assert "no photo of what is not tested. The release" in Page(results(tmp_path, coverage())).text


def test_a_scale_on_other_terms_stands_beside_the_datas_figure_on_those_terms(tmp_path):
    scales = (
        Scale(inputs=5000, held_out=0.2, low=0.19, high=0.21, data=0.15, standing="less"),
        Scale(inputs=5000, held_out=4500, low=4400, high=4600, data=4521, standing="alike"),
    )
    text = Page(results(tmp_path, coverage(scales=scales))).text
    assert (
        "the tests reach 15.0%: less than 5,000 held-out training images, which give 20.0%" in text
    )
    assert "The tests reach about as much as 5,000 held-out training images" in text
    assert "There is no scale" not in text


@pytest.mark.parametrize("kind", [k for k, one in Criterion.members.items() if one.is_built_in()])
def test_every_criterion_is_spelt_out(kind):
    score = Score.unmeasured(Criterion.parse(kind)).model_copy(update={"value": 1})
    assert words.name(score)
    assert score.written(1) in words.meaning(score, 10)
    assert "None" not in words.meaning(score, 10)


def test_a_minimum_that_so_few_images_cannot_meet_is_called_that():
    score = Score.unmeasured(KMNC(k=1000, minimum=0.6)).model_copy(update={"value": 0.05})
    assert "fewer than 600 images" in words.advice(score, None, 599)
    assert "fewer than" not in words.advice(score, None, 600)
