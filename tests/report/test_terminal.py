import io
import sys

import pytest
from rich.console import Console
from rich.progress import Progress as Bars

from gapsight.core.sample import Unreadable
from gapsight.report.progress import TerminalProgress, progress_bars
from gapsight.report.terminal import print_summary
from gapsight.report.wording import duration, percent
from support.reports import finding, invariance, results


def test_the_summary_gives_status_gaps_notes_and_the_report(tmp_path, capsys):
    gaps = [finding(f"car-{number}.jpg") for number in range(5)]
    failed = invariance(finding("fine.jpg", "no_gap_found"), *gaps, statement="Paint is paint.")
    unreadable = [Unreadable("torn.jpg", "It is cut short.")]
    passed = invariance(name="tint", status="passed", notes=["A note."], unreadable=unreadable)
    print_summary(results(tmp_path, failed, passed, notes=["Skipped x.txt."]))
    text = " ".join(capsys.readouterr().out.split())
    assert "FAILED paint: Paint is paint." in text
    assert "gap: car-0.jpg: minivan → street sign with hue +140°" in text
    assert "and 2 more findings (2 gaps)" in text
    assert "PASSED tint The summary. Note: A note. Unreadable: torn.jpg: It is cut short." in text
    assert "Skipped x.txt." in text
    assert "2 checks: 1 failed, 1 passed in 1 min 15 s" in text
    assert text.endswith(f"Report: {tmp_path / 'report.html'}")


def test_markup_and_control_codes_stay_text(tmp_path, capsys):
    nasty = "[/bold][red]:smile:\x1b[2J\x9b\r\u202e"
    print_summary(results(tmp_path, invariance(finding(nasty), statement=nasty), notes=[nasty]))
    assert capsys.readouterr().out.count(r"[/bold][red]:smile:\x1b[2J\x9b\r\u202e") == 3


def test_an_encoding_without_arrows_still_gets_the_summary(tmp_path, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    print_summary(results(tmp_path, invariance(finding())))
    assert b"street sign" in stream.buffer.getvalue()


def test_a_log_gets_no_bars(capsys):
    with progress_bars() as progress:
        progress.start("paint", 2)
        progress.advance(2)
    assert tuple(capsys.readouterr()) == ("", "")


def test_each_pass_gets_a_bar_and_ends_the_one_before():
    bars = Bars(console=Console(file=io.StringIO()))
    progress = TerminalProgress(bars)
    progress.start("paint", 4)
    progress.advance(1)
    progress.start("tint\x1b", 2)
    progress.advance(0.5)
    shown = [(task.description, task.percentage) for task in bars.tasks]
    assert shown == [("paint", 100), (r"tint\x1b", 25)]


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1e-6, "<0.1%"), (0.1234, "12.3%"), (0.99999, ">99.9%"), (1, "100%")],
)
def test_a_share_is_never_rounded_to_none_or_all(share, text):
    assert percent(share) == text


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.44, "0.4 s"), (42, "42 s"), (59.7, "1 min 0 s"), (7380, "2 h 3 min")]
)
def test_durations(seconds, text):
    assert duration(seconds) == text
