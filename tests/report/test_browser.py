import io
import shutil

import pytest
from PIL import Image

from gapsight.report.html import write_report
from support.reports import finding, graded, results, tallied

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")

MARKUP = "<b>Paint</b> <img src=x onerror=\"document.title='ran'\"> & </script> is paint."
RED, BLUE = (255, 0, 0), (0, 0, 255)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    Image.new("RGB", (60, 40), RED).save(folder / "original.png")
    Image.new("RGB", (60, 40), BLUE).save(folder / "worst.png")
    files = {"original": "original.png", "image": "worst.png"}
    found = [graded(f"lorry-{n}.jpg", **files) for n in range(2)]
    found += [graded(f"van-{n}.jpg", "fragile", **files) for n in range(12)]
    found += [finding(f"lorry-held-{'x' * 90}.jpg", "no_gap_found", **files)]
    return write_report(results(folder, tallied(*found, statement=MARKUP))).as_uri()


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(found, None)):
        pytest.skip("There is no Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        opened = driver.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield opened
        opened.close()


@pytest.fixture
def page(browser, report):
    """The report, which must log nothing and fetch nothing while it is used."""
    opened, said, fetched = browser.new_page(), [], []
    opened.on("console", lambda message: said.append(message.text))
    opened.on("pageerror", lambda error: said.append(str(error)))
    opened.on("request", lambda request: fetched.append(request.url))
    opened.goto(report)
    yield opened
    opened.close()
    assert said == []
    assert [url for url in fetched if not url.startswith("data:")] == [report]


def sides(slider):
    shot = Image.open(io.BytesIO(slider.screenshot())).convert("RGB")
    return [shot.getpixel((shot.width * at // 4, shot.height // 4)) for at in (1, 3)]


def test_the_slider_follows_the_keyboard_and_the_mouse(page):
    slider = page.locator(".slider").first
    assert sides(slider) == [RED, BLUE]
    page.locator(".finding > summary").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    assert sides(slider) == [RED, RED]
    slider.click(position={"x": 10, "y": 10})
    assert sides(slider) == [BLUE, BLUE]


def test_filters_narrow_cards_and_rows_by_keyboard(page):
    def visible():
        return page.locator("[data-outcome]:visible").count()

    assert visible() == 12
    page.get_by_role("searchbox").focus()
    page.keyboard.type("LORRY")
    assert visible() == 3
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert (visible(), page.locator("output").inner_text()) == (2, "2 of 15 on this page")
    page.keyboard.press("Space")
    page.get_by_role("searchbox").fill("")
    assert visible() == 15


def test_markup_shows_as_text_and_the_first_screen_holds_the_answers(page):
    assert page.locator("#check-1 h2").inner_text() == MARKUP
    assert page.title() == "gapsight · 1 check: 1 failed"
    lead = page.locator(".lead").bounding_box()
    assert lead["y"] + lead["height"] < page.viewport_size["height"]


def test_a_phone_needs_no_sideways_scrolling_and_dark_is_dark(page):
    page.set_viewport_size({"width": 340, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    for scheme, is_dark in (("light", False), ("dark", True)):
        page.emulate_media(color_scheme=scheme)
        corner = page.screenshot(clip={"x": 0, "y": 0, "width": 2, "height": 2})
        assert (Image.open(io.BytesIO(corner)).convert("L").getpixel((0, 0)) < 50) == is_dark
