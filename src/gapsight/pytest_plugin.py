"""Suite files as tests, one for each check, and a fixture that runs a check from Python.

Every pytest session loads this module, so it imports no more of gapsight until a test needs it.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pytest

from gapsight.core.errors import InputError
from gapsight.core.text import read_text

if TYPE_CHECKING:
    from gapsight.checks import Check
    from gapsight.checks.results import CheckResult
    from gapsight.runner import Suite

_SUITE_FIELDS = ("model", "checks")
_INVOCATION = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gapsight", "unit tests for vision models")
    group.addoption(
        "--gapsight-out",
        metavar="DIR",
        help="Where each check gets a folder for its report. Default: gapsight-out/pytest.",
    )
    group.addoption("--gapsight-fresh", action="store_true", help="Reuse no earlier work.")
    group.addoption("--gapsight-device", default="auto", metavar="D", help="auto, cpu, cuda, mps.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gapsight: a check of a gapsight suite file.")
    handed_down = getattr(config, "workerinput", {}).get("gapsight_invocation")
    config.stash[_INVOCATION] = handed_down or uuid4().hex


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """The workers of xdist are all part of one invocation."""
    node.workerinput["gapsight_invocation"] = node.config.stash[_INVOCATION]


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml"):
        return None
    name = file_path.stem.lower()
    # Any other YAML file may be meant for another plug-in, so its content has to say so.
    offered = fnmatch(name, "gapsight*") or parent.session.isinitpath(file_path)
    if name.endswith(".gapsight") or (offered and _reads_like_suite(file_path)):
        return SuiteFile.from_parent(parent, path=file_path)
    return None


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from gapsight.report.wording import printable
        from gapsight.runner import load_suite

        try:
            suite = load_suite(self.path)
        except InputError as error:
            raise self.CollectError(printable(error)) from None
        for check in suite.checks:
            name = " ".join(printable(check.name).replace("::", ":").split())
            yield CheckItem.from_parent(self, name=name, suite=suite, check=check)


class CheckItem(pytest.Item):
    def __init__(self, *, suite: "Suite", check: "Check", **node: Any) -> None:
        super().__init__(**node)
        self.suite, self.check = suite, check
        self.add_marker("gapsight")

    def runtest(self) -> None:
        root = self.config.rootpath
        inside = self.path.is_relative_to(root)
        own = self.path.relative_to(root) if inside else Path(_folder_name(str(self.path)))
        _run(self, self.suite.only(self.check.name), self.check.name, own / self.check.folder_name)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"check {self.name}"


@pytest.fixture
def gapsight_check(request: pytest.FixtureRequest) -> "Callable[..., CheckResult]":
    """Run a check, and fail the test unless it passes: `gapsight_check(check, model=, data=)`.

    The keywords are the fields of a suite. It returns the check's result.
    """
    calls = count(1)

    def run_check(check: "Check", **fields: Any) -> "CheckResult":
        __tracebackhide__ = True
        from gapsight.runner import Suite

        suite = Suite(checks=(check,), **fields)
        folder = Path(_folder_name(request.node.nodeid), str(next(calls)))
        return _run(request.node, suite, suite.checks[0].name, folder)

    return run_check


def _run(item: pytest.Item, suite: "Suite", name: str, folder: Path) -> "CheckResult":
    __tracebackhide__ = True
    from gapsight.report.html import REPORT_FILE
    from gapsight.report.wording import printable
    from gapsight.workflows import pytest_runs
    from gapsight.workflows.run import run

    config = item.config
    out = config.getoption("gapsight_out")
    root = config.invocation_params.dir / out if out else config.rootpath / "gapsight-out/pytest"
    fresh, device = config.getoption("gapsight_fresh"), config.getoption("gapsight_device")
    pytest_runs.begin(root, root / folder, config.stash[_INVOCATION])
    try:
        # A run locks its folder, so each test has its own, and xdist may run them side by side.
        result: CheckResult = run(suite, root / folder, fresh=fresh, device=device)[name]
    except InputError as error:
        failure = f"The input was refused. {error}"
    else:
        pytest_runs.finish(root / folder, config.stash[_INVOCATION])
        report = root / folder / REPORT_FILE
        item.user_properties.append(("gapsight_report", str(report)))
        if result.status in ("passed", "measured"):
            return result
        opening = "Inconclusive, which is no pass. " if result.status == "inconclusive" else ""
        failure = f"{opening}{result.explain_failure()}\n\nReport: {report}"
    pytest.fail(printable(failure), pytrace=False)


def _reads_like_suite(file: Path) -> bool:
    try:
        text = read_text(file)
    except InputError:
        return False
    return all(re.search(rf"""(?im)(^|[{{,])\s*["']?{f}["']?\s*:""", text) for f in _SUITE_FIELDS)


def _folder_name(text: str) -> str:
    readable = re.sub(r"[^\w.-]+", "_", text)[-60:]
    return f"{readable}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
