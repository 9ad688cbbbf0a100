"""The report as its readers use it. One browser serves all of these."""

import io
import json
import shutil
import subprocess
from typing import get_args

import pytest
from PIL import Image

import gapsight as gs
from gapsight.checks import Check
from gapsight.models.spec import Task
from gapsight.report.html import write_report
from gapsight.workflows.preview.page import preview
from support import browser as seen
from support.every_kind import KINDS, TASKS, suite_of_kind, suite_of_task
from support.project import TURN, add_photo, lay_out, write_suite
from support.reports import finding, graded, outcome, results, tallied

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")

MARKUP = "<b>Paint</b> <img src=x onerror=\"document.title='ran'\"> & </script> is paint."
RED, BLUE = (255, 0, 0), (0, 0, 255)
CLASSES = ["bobcat", "dog", "hotdog", "car", "cart", "bolt", "nut", "fox", "a & b=c #1", "cat"]
GRADES = ["common", "sturdy", "fragile"]


def numbered(n):
    """Of each class's 40 findings, 30 are gaps. The cats' are the mildest of all."""
    label, turn = CLASSES[n % 10], n // 10
    own = {"label": label, "original": "original.png", "image": "worst #1.png"}
    if turn >= 30:
        return finding(f"{label}/{n}.jpg", "no_gap_found", **own)
    margin = -0.01 - turn / 1000 - (label != "cat") / 2
    after = outcome("cat" if label == "bobcat" else ("owl", "lynx")[turn % 2], turn / 100, margin)
    return graded(f"{label}/{n}.jpg", GRADES[turn % 3], after=after, **own)


def report_of(folder, numbers):
    Image.new("RGB", (600, 400), RED).save(folder / "original.png")
    Image.new("RGB", (600, 400), BLUE).save(folder / "worst #1.png")
    notes = ["Set `fail_on: sturdy`, but leave a`b`c.jpg alone."]
    check = tallied(*map(numbered, numbers), statement=MARKUP, notes=notes)
    return write_report(results(folder, check))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Three classes, each with six gaps and one finding more."""
    numbers = [n for n in (*range(60), *range(300, 310)) if n % 10 >= 7]
    return report_of(tmp_path_factory.mktemp("run"), numbers)


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(found, None)):
        pytest.skip("There is no Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        opened = driver.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield opened
        opened.close()


@pytest.fixture(scope="module")
def tab(browser):
    opened = browser.new_context(permissions=["clipboard-read"]).new_page()
    opened.set_default_timeout(60_000)
    return opened


@pytest.fixture
def visit(tab):
    """Opens a page, which must log no error, and fetch nothing but files, while it is used."""
    said, fetched = [], []
    listeners = {
        "console": lambda message: said.append(message.text),
        "pageerror": lambda error: said.append(str(error)),
        "request": lambda request: fetched.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def opened(file, state=""):
        tab.goto("about:blank")
        tab.emulate_media(media="screen", color_scheme="light")
        tab.set_viewport_size({"width": 1280, "height": 720})
        before = len(fetched)
        tab.goto(file.as_uri() + state)
        assert len([url for url in fetched[before:] if not url.startswith("data:")]) == 1
        return tab

    yield opened
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert [line for line in said if "ERR_FILE_NOT_FOUND" not in line] == []
    assert all(url.startswith(("data:", "file:")) for url in fetched)


@pytest.fixture
def page(visit, report):
    return visit(report)


def listed(page):
    return page.locator(".findings > :visible .line b").all_text_contents()


def numbers(page):
    return [int(name.rpartition("/")[2].removesuffix(".jpg")) for name in listed(page)]


def colour(element, across=0.5):
    shot = Image.open(io.BytesIO(element.screenshot())).convert("RGB")
    pixel = shot.getpixel((int(shot.width * across), shot.height // 4))
    return tuple(255 * round(value / 255) for value in pixel)


def test_the_first_screen_holds_the_answers_and_text_stays_text(page):
    assert page.locator("#check-1 h2").inner_text() == MARKUP
    assert page.title() == "gapsight · 1 check: 1 failed"
    lead = page.locator(".lead").bounding_box()
    assert lead["y"] + lead["height"] < page.viewport_size["height"]
    note = page.locator("#check-1 > .notes")
    assert note.inner_text() == "Set fail_on: sturdy, but leave a`b`c.jpg alone."
    assert note.locator("code").all_inner_texts() == ["fail_on: sturdy"]

    slider = page.locator(".slider").first
    assert [colour(slider, at) for at in (0.25, 0.75)] == [RED, BLUE]
    page.locator(".finding summary").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    assert colour(slider, 0.75) == RED
    slider.click(position={"x": 10, "y": 10})
    assert colour(slider, 0.25) == BLUE


def test_the_worst_cats_among_400_findings(visit, tmp_path):
    page = visit(report_of(tmp_path, range(400)))
    assert page.locator(".finding:has([data-sides] img[alt=Original])").count() == 300
    assert set(page.eval_on_selector_all(".full", "all => all.map(one => one.dataset.class)")) == {
        *CLASSES
    }
    page.locator(".rates tr:has(a:text-is('cat')) td").last.click()
    assert page.locator("output").inner_text() == "40 of the 400 on this page (class: cat)"
    assert numbers(page)[:11] == [*range(279, 0, -30), 289]
    assert page.locator(".findings > :visible").first.get_attribute("class").endswith("full")

    page.locator("[value=sturdy]").check()
    assert numbers(page) == [*range(289, 0, -30)]
    assert page.locator("[name=answer] [value=lynx]").text_content() == "lynx (5)"
    page.locator("[name=answer]").select_option("lynx")
    assert numbers(page) == [259, 199, 139, 79, 19]
    page.locator("[name=sort]").select_option("fall")
    assert numbers(page) == [19, 79, 139, 199, 259]
    page.locator("[type=search]").fill("CAT/1")
    assert numbers(page) == [19, 139, 199]

    page.locator(".clear").click()
    page.locator("[name=sort]").select_option("worst")
    assert not any(name.startswith("cat/") for name in listed(page))
    page.locator("[name=sort]").select_option("name")
    assert numbers(page) == [*range(8, 200, 10)]
    page.locator("a[data-filter=answer]:text-is('cat')").click()
    assert {name.partition("/")[0] for name in listed(page)} == {"bobcat"}
    page.locator(".show-more").click()
    assert len(listed(page)) == 30


def test_back_and_a_copied_address_bring_the_same_list(page, visit, report):
    everything = listed(page)
    page.locator("[name=class]").select_option(CLASSES[8])
    page.locator("[value=fragile]").check()
    page.locator(".findings > :visible summary").nth(0).click()
    page.wait_for_url("**/*open=*")
    chosen, address = listed(page), page.url
    assert len(chosen) == 2

    def is_as_chosen():
        opened = page.locator(".findings > :visible > [open] .line b").all_text_contents()
        return (listed(page), opened, page.locator("[value=fragile]").is_checked()) == (
            chosen,
            chosen[:1],
            True,
        )

    page.get_by_role("link", name="Go to this check").click()
    page.go_back()
    assert is_as_chosen()
    page.goto("about:blank")
    page.go_back()
    assert is_as_chosen()
    page.go_back()
    assert (len(listed(page)), page.locator("[value=fragile]").is_checked()) == (7, False)
    page.go_back()
    assert (listed(page), page.locator("[name=class]").input_value()) == (everything, "")
    visit(report, "#" + address.partition("#")[2])
    assert is_as_chosen()
    assert page.locator(".filters").bounding_box()["y"] < 720


def test_mailed_alone_every_gap_opens_with_its_original(visit, report, tmp_path):
    def viewed(file):
        page = visit(file, "#check-1.class=cat")
        card = page.locator("[data-class=cat]:not(.full):has(details)").last
        card.locator("summary").first.click()
        assert [colour(one) for one in card.locator("figure img").all()] == [RED, BLUE]
        card.get_by_role("button", name="Worst image").click()
        caption, image = page.locator(".viewer figcaption"), page.locator(".viewer img")
        playwright.expect(caption).to_contain_text("worst #1.png", timeout=60_000)
        assert (colour(image), seen.dead_links(page)) == (BLUE, [])
        return caption.inner_text(), image.evaluate("one => one.naturalWidth")

    assert viewed(report) == ("The file worst #1.png, as it was saved.", 600)
    told, width = viewed(shutil.copy(report, tmp_path / "mailed.html"))
    assert (told.startswith("This is a compressed copy."), width < 600) == (True, True)


def test_marks_give_one_command_that_the_next_run_honours(visit, tmp_path):
    project = lay_out(tmp_path / "it's mine")
    for name in "cde":
        add_photo(project, f"blue/{name}.png", (40, 40, 200))
    quick = TURN | {"search": {"kind": "grid", "steps": 4}, "evidence": False}
    suite, out = write_suite(project, quick, quick | {"name": "again"}), project / "my run"
    assert gs.run(suite, out).exit_status == 1
    page = visit(out / "report.html")
    first, second = page.locator(".list").all()
    first.locator("[name=class]").select_option("red")
    first.locator(".findings > :visible").get_by_role("button", name="Invalid").click()
    page.go_back()
    first.locator("[data-class=green]").get_by_role("button", name="Accept").click()
    first.locator("[name=class]").select_option("blue")
    first.get_by_text("Mark these 3 gaps to accept").click()
    second.get_by_text("Mark these 5 gaps to accept").click()
    page.get_by_label("Your reason").fill("It's $5; we know")
    page.reload()
    bar = page.locator(".marked-gaps")
    assert bar.locator("b").inner_text() == "Marked: 9 to accept, 1 invalid"
    bar.get_by_role("button", name="Copy").click()
    command = page.evaluate("navigator.clipboard.readText()")
    assert seen.as_copied(command).exit_code == 0

    again = gs.run(suite, out)
    assert again.exit_status == 0
    others = "green/b.png", "blue/c.png", "blue/d.png", "blue/e.png"
    assert {one.sample: (one.review, one.review_note) for one in again["turn"].findings} == {
        "red/a.png": ("invalid", "It's $5; we know"),
        **dict.fromkeys(others, ("accepted", "It's $5; we know")),
    }


def test_repeating_gives_the_same_result_and_keeps_the_run(visit, tmp_path):
    project, out = lay_out(tmp_path), tmp_path / "out"
    suite = write_suite(project, TURN | {"search": {"kind": "random", "steps": 6}}, seed=3)
    gs.run(suite, out)
    seen.as_copied(f"gapsight accept {out} --baseline {project / 'known.json'}")
    assert gs.run(suite, out, baseline=project / "known.json").exit_status == 0
    before = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    command = visit(out / "report.html").locator("#repeat pre").inner_text()
    assert seen.as_copied(command).exit_code == 0
    assert {file: file.read_bytes() for file in before} == before
    assert gs.Results.load(out / "repeat").rows() == gs.Results.load(out).rows()


def assert_sound_everywhere(page):
    """On paper, as it was opened; then with all opened, wide and on a phone."""
    assert seen.dead_links(page) == []
    assert "`" not in "".join(page.locator("main").all_text_contents()).replace("a`b`c", "")
    page.set_viewport_size({"width": seen.A4_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    assert seen.unseen_pictures(page) + seen.misfits(page) == []
    page.emulate_media(media="screen")
    seen.open_all(page)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert seen.misfits(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def assert_commands_work(page, folder):
    """One of each form: the others differ only in what they name."""
    forms = {
        tuple(word for word in one.split() if word.startswith("--") or word.islower()): one
        for one in seen.commands_on(page)
    }
    assert forms
    for command in forms.values():
        ended = seen.as_copied(command)
        assert ended.exit_code in ((0,) if " accept " in command else (0, 1, 3)), ended.output
    first, repeat = (
        json.loads((one / "results.json").read_bytes()) for one in (folder, folder / "repeat")
    )
    assert len(repeat["checks"]) == len(first["checks"])


def test_no_kind_and_no_task_is_left_out_below():
    assert set(KINDS) == {kind for kind, one in Check.members.items() if one.is_built_in()}
    assert set(TASKS) == set(get_args(Task))


@pytest.mark.parametrize("name", [*KINDS, *TASKS])
def test_each_kind_and_task_reads_well_and_its_commands_work(visit, tmp_path, name):
    suite = suite_of_kind(tmp_path, name) if name in KINDS else suite_of_task(tmp_path, name)
    run = gs.run(suite, tmp_path / "out")
    assert name in (run.checks[-1].kind, run.model.task)
    assert run.exit_status == 1, run.checks[-1].summary
    page = visit(shutil.copy(run.folder / "report.html", tmp_path / "mailed.html"))
    if name in TASKS:
        assert page.locator(".finding [open] img[alt=Original]").count() == 1
    assert_sound_everywhere(page)
    assert_commands_work(page, run.folder)


def test_a_preview_reads_well_too(visit, tmp_path):
    shown = preview(write_suite(lay_out(tmp_path), TURN), tmp_path / "out")
    assert_sound_everywhere(visit(shown.file))


def test_a_filtered_list_on_a_phone_in_the_dark_and_on_paper(visit, report, tmp_path):
    page = visit(report, "#check-1.class=cat")
    if shutil.which("pdftotext"):
        page.emulate_media(media="print")
        page.pdf(path=tmp_path / "a4.pdf", format="A4")
        text = subprocess.check_output(["pdftotext", tmp_path / "a4.pdf", "-"], text=True)
        assert "7 of the 21 on this page" in text
        assert all(f"cat/{n}.jpg" in text for n in range(9, 60, 10))
        assert text.count("Original\n") >= 6
        page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    seen.open_all(page)
    assert seen.misfits(page) == []
    for scheme, expected in (("light", (255, 255, 255)), ("dark", (0, 0, 0))):
        page.emulate_media(color_scheme=scheme)
        assert colour(page.locator("footer"), 0.999) == expected


def test_without_scripts_the_whole_list_shows(browser, report):
    page = browser.new_page(java_script_enabled=False)
    page.goto(report.as_uri(), timeout=60_000)
    assert page.locator(".findings > :not([hidden], .later)").count() == 21
    assert page.locator("select:visible, .copy:visible").count() == 0
    page.close()
