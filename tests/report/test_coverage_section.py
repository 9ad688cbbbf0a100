from gapsight.checks.coverage.results import Added, CoverageResult, LayerFacts, Score
from gapsight.report.sections import section_for
from support.reports import Page, results


def scores(share, patterns):
    layered = {"by_layer": (0.25, 0.75), "least_covered": ("<b>conv[3]",)} if share else {}
    return (
        Score(kind="snac", label="SNAC margin=0", value=share, minimum=0.5, **layered),
        Score(kind="tknp", label="TKNP k=2", value=patterns, is_count=True),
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
    assert "1,480 neurons (deepgauge)" in text
    assert "SNAC margin=0 failed the data 13.5% + fgsm 40.0% + its control 30.0%" in text
    assert "the data 4,521 + fgsm 9,000 + its control 8,000" in text
    assert "100 of them unchanged" in text
    assert "no measure of robustness" in text


def test_layers_are_plotted_and_listed_with_their_names_as_text(tmp_path):
    page = Page(results(tmp_path, coverage()))
    assert [chart["aria-label"] for chart in page.all("svg")] == ["SNAC by layer"]
    assert "1. <b>conv 480 25% 2. fc 1,000 75%" in page.text
    assert "<b>conv[3]" in page.text


def test_a_missing_figure_is_never_shown_as_zero(tmp_path):
    result = coverage(status="inconclusive", inputs=0, scores=scores(None, None))
    assert Page(results(tmp_path, result)).text.count("the data not measured") == 2
    assert section_for(result).terminal_lines() == []


def test_the_terminal_shows_the_control_too():
    line = section_for(coverage(added=(ATTACK,))).terminal_lines()[0]
    assert line == "SNAC margin=0: 13.5%; with fgsm 40.0% (control 30.0%)"
