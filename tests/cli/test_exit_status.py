import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import gapsight
from gapsight.cli import app
from support.reports import invariance, results


def gapsight_run(monkeypatch, stand_in, *options):
    monkeypatch.setattr("gapsight.workflows.run.run", stand_in)
    return CliRunner().invoke(app, ["run", "suite.yaml", *options])


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [(["passed", "measured"], 0), (["inconclusive", "failed"], 1), (["passed", "inconclusive"], 3)],
)
def test_the_verdict_is_the_exit_status(monkeypatch, tmp_path, statuses, expected):
    run = results(tmp_path, *(invariance(status=status) for status in statuses))
    assert gapsight_run(monkeypatch, lambda *_, **__: run).exit_code == expected


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (gapsight.InputError("No [/red] \x1b[2J."), 2, r"No [/red] \x1b[2J."),
        (OSError(errno.ENOSPC, "No space left on device", "a.png"), 2, "a.png failed: No sp"),
        (KeyboardInterrupt(), 130, "same command"),
    ],
)
def test_a_refusal_or_an_interruption_is_one_line(monkeypatch, error, status, message):
    def fail(*_, **__):
        raise error

    ended = gapsight_run(monkeypatch, fail)
    (line,) = ended.output.splitlines()
    assert ended.exit_code == status
    assert message in line


@pytest.mark.parametrize("error", [RuntimeError("x"), EOFError(), SystemExit(0), SystemExit(1)])
def test_a_crash_is_no_verdict(monkeypatch, error):
    def fail(*_, **__):
        raise error

    ended = gapsight_run(monkeypatch, fail)
    assert ended.exit_code == 70
    assert "Traceback" in ended.output


def test_options_reach_the_run(monkeypatch, tmp_path):
    calls = []

    def note(suite, out, *, progress, **options):
        calls.append((out, options["fresh"], options["batch_size"], options["device"]))
        return results(tmp_path, invariance())

    gapsight_run(monkeypatch, note)
    gapsight_run(monkeypatch, note, "--out=there", "--fresh", "--batch-size=4", "--device=cpu")
    assert calls == [(Path("gapsight-out"), False, None, "auto"), (Path("there"), True, 4, "cpu")]
    assert gapsight_run(monkeypatch, note, "--batch-size=0").exit_code == 2


def test_a_suite_that_is_not_there_is_refused(tmp_path):
    suite, out = tmp_path / "none.yaml", tmp_path / "out"
    ended = CliRunner().invoke(app, ["run", str(suite), "--out", str(out)])
    assert ended.exit_code == 2
    assert str(suite) in ended.output


def test_a_closed_pipe_does_not_look_like_a_failed_check():
    reading, writing = os.pipe()
    os.close(reading)
    code = "from gapsight.report.console import say; say('one'); say('two')"
    ended = subprocess.run([sys.executable, "-c", code], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(["--help"], "demo"), (["run", "--help"], "SUITE"), (["--version"], gapsight.__version__)],
)
def test_help_and_version_import_no_torch(arguments, expected):
    command = [sys.executable, "-X", "importtime", "-m", "gapsight", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert expected in ended.stdout
    assert "typer" in imported
    assert "torch" not in imported
