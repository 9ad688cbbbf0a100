import csv
from html import unescape
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import gapsight as gs
from gapsight.report.exports import write_exports
from gapsight.runner.store import Store
from support.reports import finding, graded, invariance, results, tallied
from support.small import StrongestChannel, flat_images, run_check

FILES = ("junit.xml", "summary.md", "findings.csv")


def written(folder, name, *checks, **fields):
    write_exports(results(folder, *checks, **fields))
    return folder / name


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_junit_has_a_case_for_each_check_and_doubt_is_not_green(tmp_path):
    others = (invariance(name=one, status=one) for one in ("inconclusive", "passed", "measured"))
    path = written(tmp_path, "junit.xml", tallied(graded()), *others, suite="/a/cars.yaml")
    (suite,) = ElementTree.parse(path).getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "1", "1"]
    cases = suite.findall("testcase")
    assert [case[0].tag for case in cases] == ["failure", "error", "system-out", "system-out"]
    assert (cases[0].get("classname"), cases[0].get("name")) == ("gapsight.cars", "paint")
    assert "car.jpg: minivan → street sign with hue +140°" in cases[0][0].text


def test_junit_stays_well_formed_whatever_the_names(tmp_path):
    name = ']]></failure><x a="&amp;\x00\x1b\ufffe\udcff'
    check = invariance(finding(name), name=name, statement=name, summary=name)
    root = ElementTree.parse(written(tmp_path, "junit.xml", check, suite=name)).getroot()
    spelt = r']]></failure><x a="&amp;\x00\x1b\ufffe\udcff'
    assert root.find(".//testcase").get("name") == spelt
    assert root.find(".//failure").text.count(spelt) == 3


def test_the_csv_has_a_row_for_each_finding(tmp_path):
    found = graded('é, "a"\nb.jpg', review="accepted"), finding("held.jpg", "no_gap_found")
    first, second = read_csv(written(tmp_path, "findings.csv", tallied(*found)))
    expected = {"check": "paint", "sample": 'é, "a"\nb.jpg', "grade": "common", "margin": "-0.75"}
    assert first.items() >= {**expected, "draws_broken": "16", "review": "accepted"}.items()
    assert (second["verdict"], second["draws"]) == ("no_gap_found", "")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(1)", "  =1", "\t=1", "\n=1"])
def test_a_name_is_no_formula_in_the_csv(tmp_path, name):
    (row,) = read_csv(written(tmp_path, "findings.csv", invariance(finding(name), name=name)))
    assert row["sample"] == row["check"] == f"'{name}"


def test_markdown_shows_names_as_text(tmp_path):
    name = "<img src=x> | [a](b) **c** _d_ `e` ~~f~~ &lt; \\ @team https://example.org\n# g"
    check = tallied(graded(name), name=name, statement=name)
    source = written(tmp_path, "summary.md", check).read_text(encoding="utf-8")
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source)
    assert page.count("<td>") == 4
    assert not any(tag in page for tag in ("<img", "<a ", "<em>", "<s>", "<h1>", "@team", "://"))
    assert unescape(page).replace("\u2060", "").count(" ".join(name.split())) == 6
    assert "How badly:</strong> It fails on 1 of 1 image" in page


def test_every_run_writes_the_files_and_the_next_one_clears_them_first(tmp_path):
    run_check(StrongestChannel(), flat_images([0.8, 0.2, 0.2]), tmp_path, change="hue")
    assert [row["verdict"] for row in read_csv(tmp_path / "findings.csv")] == ["gap", "gap"]
    assert all((tmp_path / name).is_file() for name in FILES)
    with Store.open(tmp_path):
        assert not any((tmp_path / name).exists() for name in FILES)


def test_a_users_own_summary_is_not_overwritten(tmp_path):
    (tmp_path / "summary.md").write_text("Mine.")
    with pytest.raises(gs.InputError, match=r"summary\.md"):
        run_check(StrongestChannel(), flat_images([0.8, 0.2, 0.2]), tmp_path, change="hue")
    assert (tmp_path / "summary.md").read_text() == "Mine."
