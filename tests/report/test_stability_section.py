import pytest

import gapsight as gs
from gapsight.report.html import write_report
from gapsight.report.sections import section_for
from support.explaining import smooth_cnn
from support.small import noise_images


def blank(inputs, targets):
    return inputs * 0


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    explainers = [blank, {"kind": "smoothgrad", "nb_samples": 2, "name": "<b>noisy"}, "saliency"]
    check = gs.Stability(name="maps", explainer=explainers, nb_samples=3, maximum=0.05)
    suite = gs.Suite(model=smooth_cnn(), data=gs.load_data(noise_images(3)), checks=[check])
    return gs.run(suite, tmp_path_factory.mktemp("run"))


def test_the_terminal_ranks_the_explainers_and_names_the_options(results):
    first, second, third, options = section_for(results["maps"]).terminal_lines()
    assert first.startswith("saliency: ")
    assert second.startswith("<b>noisy: ")
    assert "at radius 0" in second
    assert third == "blank: inconclusive"
    assert "symmetric noise of radius 0.1, clipped, same prediction only" in options


def test_the_page_is_rebuilt_from_the_stored_files(results):
    page = write_report(gs.Results.load(results.folder)).read_text(encoding="utf-8")
    places = [
        page.index(f'<th scope="row">{name}</th>')
        for name in ("saliency", "&lt;b&gt;noisy", "blank")
    ]
    assert places == sorted(places)
    assert "<b>noisy" not in page
    assert page.count('alt="Worst neighbour"') == 2
    assert "file is missing" not in page
