"""Recognise what gapsight wrote, so that it is never taken for data."""

import json
import os
from pathlib import Path

_RUN_MARKER = Path("store", "gapsight.json")
_DEMO = b"# The demo's suite."
_OF_A_RUN = {
    *("store", "images", "details", "cues"),
    *("results.json", "report.html", "junit.xml", "summary.md", "findings.csv"),
}


def is_run_output(path: Path) -> bool:
    """Whether a run wrote this file or folder. The user's files may share the run's folder."""
    return path.name in _OF_A_RUN and _exists(path.parent / _RUN_MARKER)


def is_copied_report(folder: Path) -> bool:
    """A run that was passed on without its store."""
    holds_report = _exists(folder / "results.json") and _exists(folder / "report.html")
    return holds_report and not _exists(folder / _RUN_MARKER)


def is_made_by_gapsight(folder: Path) -> bool:
    """Whether `gapsight demo`, `export` or `masks` filled this folder."""
    try:
        if _exists(folder / "suite.yaml") and (folder / "suite.yaml").read_bytes().startswith(
            _DEMO
        ):
            return True
        if next((folder / "previews").rglob("*.preview.jpg"), None):
            return True
        manifest = json.loads((folder / "manifest.json").read_bytes())
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(manifest, dict) and manifest.get("kind") == "export" and "gaps" in manifest


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)
