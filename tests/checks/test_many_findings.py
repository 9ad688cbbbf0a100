import pickle
import tracemalloc

import pytest

from gapsight.checks.invariance.findings import Findings
from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.answer import Answer
from gapsight.engine.records import Outcome


def finding(number):
    margin = (number * 37 % 101 - 50) / 100
    after = Outcome(answer=Answer(text=str(number)), score=0.5, margin=margin)
    verdict = "gap" if margin < 0 else "no_gap_found"
    return Finding(sample=f"{number}.png", verdict=verdict, change={"kind": "hue"}, after=after)


@pytest.fixture(scope="module")
def listed():
    return [finding(number) for number in range(1200)]


def test_they_read_like_a_list(listed):
    findings = Findings(listed)
    assert (list(findings), findings[-1], findings[498:503]) == (
        listed,
        listed[-1],
        listed[498:503],
    )
    assert pickle.loads(pickle.dumps(findings)) == findings


def test_views_filter_sort_and_replace_without_touching_the_original(listed):
    findings = Findings(listed)
    expected = sorted((one for one in listed if one.verdict == "gap"), key=lambda f: f.after.margin)
    assert findings.where(lambda one: one.verdict == "gap").ordered_by(lambda one: 0) == expected
    assert findings.replaced({900: listed[0]})[899:901] == [listed[899], listed[0]]
    assert findings == listed


def test_json_in_parts_is_the_whole_json(listed):
    result = InvarianceResult(name="a", status="failed", summary="", findings=listed)
    assert InvarianceResult.model_validate_json(b"".join(result.json_parts())) == result
    assert InvarianceResult.model_validate_json(result.model_dump_json()) == result


def test_memory_hardly_follows_their_number():
    def peak(count):
        tracemalloc.start()
        Findings(map(finding, range(count)))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(6_000) < 1.2 * peak(600)
