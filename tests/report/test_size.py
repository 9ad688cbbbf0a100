import re

import numpy as np
from PIL import Image

from gapsight.report import html
from gapsight.report.html import write_report
from support.reports import graded, results, tallied


def noisy_run(folder, checks, each):
    """Noise is the worst that a picture can be to compress."""
    noise = np.random.default_rng(0).integers(256, size=(440, 480, 3), dtype=np.uint8)
    Image.fromarray(noise).save(folder / "noise.png", compress_level=0)
    gap = graded(original="noise.png", image="noise.png")
    names = [f"{'a long folder/' * 8}{number}.jpg" for number in range(each)]
    check = tallied(*(gap.model_copy(update={"sample": name}) for name in names))
    return results(folder, *(check.model_copy(update={"name": f"c{n}"}) for n in range(checks)))


def accounted_for(page):
    left_out = re.findall(r"Left out of this page: ([\d,]+) more", page)
    return page.count('data-outcome="common"') + sum(int(n.replace(",", "")) for n in left_out)


def test_ten_thousand_findings_in_many_checks_stay_under_20_mb(tmp_path):
    path = write_report(noisy_run(tmp_path, checks=20, each=500))
    page = path.read_text(encoding="utf-8")
    assert path.stat().st_size < 20_000_000
    assert page.count('class="slider"') >= 12
    assert page.count('alt="Original"') == page.count('data-outcome="common"') > 400
    assert accounted_for(page) == 10_000
    assert len((tmp_path / "findings.csv").read_bytes().splitlines()) == 10_001
    assert len((tmp_path / "summary.md").read_text(encoding="utf-8")) < 65_536


def test_a_page_that_is_too_large_has_fewer_full_cards(tmp_path, monkeypatch):
    run = noisy_run(tmp_path, checks=1, each=4)
    whole = write_report(run).stat().st_size
    monkeypatch.setattr(html, "MOST_BYTES", whole * 2 // 3)
    page = write_report(run).read_text(encoding="utf-8")
    assert len(page.encode()) <= whole * 2 // 3
    assert 0 < page.count('class="slider"') < 4
    assert accounted_for(page) == 4
