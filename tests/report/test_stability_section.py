import re

import pytest

import gapsight as gs
from gapsight.report.html import write_report
from gapsight.report.sections import section_for
from support.explaining import SeesRed, red_spots, smooth_cnn, smooth_noise
from support.small import noise_images


def blank(inputs, targets):
    return inputs * 0


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    explainers = [blank, {"kind": "smoothgrad", "nb_samples": 2, "name": "<b>noisy"}, "saliency"]
    check = gs.Stability(name="maps", explainer=explainers, nb_samples=3, maximum=0.05)
    suite = gs.Suite(model=smooth_cnn(), data=gs.load_data(noise_images(3)), checks=[check])
    return gs.run(suite, tmp_path_factory.mktemp("run"))


def test_the_terminal_gives_the_scales_and_names_the_options(results):
    *scored, third, options = section_for(results["maps"]).terminal_lines()
    noisy, saliency = sorted(scored)
    assert saliency.startswith("saliency: cannot tell, beats ")
    assert "for an unrelated map" in saliency
    assert noisy.startswith("<b>noisy: ")
    assert "at radius 0" in noisy
    assert third == "blank: inconclusive"
    assert "symmetric noise of radius 0.1, clipped, same prediction only" in options


def test_the_page_is_rebuilt_from_the_stored_files(results):
    page = write_report(gs.Results.load(results.folder)).read_text(encoding="utf-8")
    assert '<th scope="row">&lt;b&gt;noisy</th>' in page
    assert "each pixel rises or falls by up to 10% of the range" in page
    assert "Do not trust an explainer on this evidence." in page
    assert "<b>noisy" not in page
    assert page.count('alt="With noise"') == 2
    assert "file is missing" not in page


def test_a_random_map_is_flagged_and_comes_last_though_it_is_the_most_stable(tmp_path):
    check = gs.Stability(name="maps", explainer=[smooth_noise, "occlusion"], nb_samples=1)
    run = gs.run(
        gs.Suite(model=SeesRed(), data=gs.load_data(red_spots(30)), checks=[check]), tmp_path
    )
    random, occlusion = run["maps"].scores
    assert random.value == 0 < occlusion.value
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    first, last = re.findall(r'(?s)<th scope="row">(.*?)</tr>', page)[:2]
    assert re.match(r"(?s)occlusion.*can be believed.*#1.*50% is chance.*an unrelated map", first)
    assert re.match(r"(?s)smooth_noise.*like a random map", last)
    assert "#" not in last
    assert section_for(run["maps"]).terminal_lines()[1].startswith("smooth_noise: like a random")
