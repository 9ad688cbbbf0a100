"""Decide which stored units a run may reuse, and tell the user why others were computed again."""

from pathlib import Path

from gapsight.core import code_graph
from gapsight.core.user_code import NamedCode
from gapsight.models import Model
from gapsight.runner.dependencies import (
    Dependencies,
    global_values,
    installed_versions,
    is_black_box,
    model_settings,
)
from gapsight.runner.store import Store
from gapsight.runner.unit import Unit

_MOST_REASONS = 3


class Reuse:
    def __init__(self, model: Model, model_code: NamedCode) -> None:
        self.check_code: NamedCode = {}
        """The user's code that the check in progress names."""
        self._model_code = model_code
        self._settings = model_settings(model) if model_code else {}
        self._globals: dict[Path, dict[str, str]] = {}
        self._doubt = None
        if model_code and is_black_box(model):
            self._doubt = (
                f"{model.name} is a black box, whose weights could have changed unseen (a torch "
                "module or an .onnx file can be followed)"
            )
        self._reused = False
        self._reasons: dict[str, None] = {}
        self._outdated: set[Path] = set()

    def note_globals(self) -> None:
        """Take the values of the code loaded so far, before the work of a unit can alter them."""
        self._globals = global_values()

    def model_files(self) -> set[Path]:
        return code_graph.dependencies(self._model_code)

    def dependencies(self) -> Dependencies:
        """Those of the job that was last fingerprinted."""
        code = self._model_code | self.check_code
        files = code_graph.dependencies(code)
        facts = installed_versions() | self._settings
        for file in sorted(files & self._globals.keys()):
            facts |= self._globals[file]
        outdated = code_graph.outdated(files)
        self._outdated.update(outdated)
        doubts = (f"an outdated import of {file.name} was in use" for file in outdated)
        return Dependencies(code, facts, self._doubt or next(doubts, None))

    def vet(self, unit: Unit, store: Store, live: str | None) -> None:
        """Discard what an earlier run left for `unit`, unless it is known to be the same."""
        if live and store.inherited:
            self._reasons[f"{live} is an object in memory, which could have changed unseen"] = None
        elif (key := unit.place.name) in store.inherited:
            if reason := unit.objection():
                self._reasons[reason] = None
                store.discard(key)
            else:
                self._reused = True

    def notes(self) -> list[str]:
        notes = [
            f"Your program imported {file} before an edit, so the old code was tested. Reload it "
            "with importlib.reload, or restart Python."
            for file in sorted(self._outdated)
        ]
        if self._reused:
            notes.append(
                "Unchanged work from an earlier run was reused. `--fresh` does it all again."
            )
        if reasons := list(self._reasons)[:_MOST_REASONS]:
            notes.append(f"Earlier work was done again, because {'; and '.join(reasons)}.")
        return notes
