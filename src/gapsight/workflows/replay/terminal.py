"""A replay, for a terminal or a log."""

from gapsight.report.console import open_console, plain
from gapsight.report.terminal import print_beside
from gapsight.workflows.replay.results import Replay

_MOST_PER_CHECK = 10
_COLOURS = {
    "still_failing": "red",
    "newly_failing": "red",
    "already_wrong": "yellow",
    "inconclusive": "yellow",
}


def print_replay(replay: Replay) -> None:
    console = open_console()
    print_beside(console, plain("Model  "), [plain(replay.model)])
    print_beside(console, plain("Input  "), [plain(replay.preprocessing)])
    checks, worst_first = dict.fromkeys(one.check for one in replay.findings), replay.worst_first()
    for check in checks:
        findings = [finding for finding in worst_first if finding.check == check]
        if len(findings) > 1:
            findings = [finding for finding in findings if finding.state != "still_holding"]
        console.print()
        console.print(plain(check, "bold") + plain(f": {replay.summary(check)}"), soft_wrap=True)
        for finding in findings[:_MOST_PER_CHECK]:
            line = plain(finding.sentence(), _COLOURS.get(finding.state, "green"))
            print_beside(console, plain("  - "), [line])
        if rest := len(findings[_MOST_PER_CHECK:]):
            console.print(plain(f"  - and {rest:,} more, which --json FILE lists"))
    console.print()
    if len(checks) > 1:
        console.print(plain(replay.summary(), "bold"), soft_wrap=True)
    for note in replay.notes:
        console.print(plain(note), soft_wrap=True)
