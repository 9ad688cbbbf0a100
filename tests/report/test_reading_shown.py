import gapsight as gs
from gapsight.core.reading import Decision
from gapsight.report.html import write_report
from gapsight.report.ranking import print_ranking
from gapsight.report.terminal import print_summary
from support.small import StrongestChannel, flat_images, run_check


def test_the_reading_and_its_grounds_are_shown(tmp_path, capsys):
    model = gs.load_model(StrongestChannel(), outputs="logits")
    run_check(model, flat_images([0.6, 0.4, 0.4]), tmp_path, change="hue", search={"steps": 2})
    results = gs.Results.load(tmp_path)
    masks = Decision(about="masks", value="<classes>", grounds="tried", because="few values")
    data = results.data.model_copy(update={"reading": (masks,)})
    results = results.model_copy(update={"data": data})

    for show in (print_summary, print_ranking):
        show(results)
        told = capsys.readouterr().out
        assert "task: classification (assumed)" in told
        assert "scores: logits (stated)" in told
        assert "masks: <classes> (tried: few values)" in told
    page = write_report(results).read_text()
    assert "<b>classification</b> (assumed). To be sure, state <code>task</code>." in page
    assert "<b>&lt;classes&gt;</b> (tried: few values)" in page
