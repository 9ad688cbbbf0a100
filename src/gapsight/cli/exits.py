"""Exit statuses. 0, 1 and 3 are verdicts, so nothing that goes wrong may end in one."""

import traceback
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import typer

from gapsight.core.errors import InputError
from gapsight.core.files import NO_ROOM
from gapsight.report.console import say

REFUSED = 2
CRASHED = 70
INTERRUPTED = 130

Arguments = ParamSpec("Arguments")


def with_exit_status(command: Callable[Arguments, int]) -> Callable[Arguments, None]:
    """Exit with what `command` returns, or with the status of what it raises."""

    @wraps(command)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            status = command(*args, **kwargs)
        except InputError as error:
            status = _stop(REFUSED, f"Error: {error}")
        except OSError as error:
            status = _stop(REFUSED, f"Error: {_in_words(error)}")
        except KeyboardInterrupt:
            status = _stop(INTERRUPTED, "Interrupted. Run the same command again to resume.")
        # A model's own code may call sys.exit(0), which must not read as a pass.
        except (Exception, SystemExit):
            crash = "gapsight stopped on an unexpected error. This is no verdict on the model."
            status = _stop(CRASHED, traceback.format_exc() + crash)
        raise typer.Exit(status)

    return guarded


def _stop(status: int, message: str) -> int:
    say(message, stderr=True)
    return status


def _in_words(error: OSError) -> str:
    reason = (error.strerror or str(error) or type(error).__name__).rstrip(".")
    if remedy := NO_ROOM.get(error.errno):
        file = error.filename2 or error.filename or "a temporary file"
        return (
            f"Writing to {file} failed: {reason}. {remedy} and run the same command again, or "
            "choose another --out."
        )
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{reason}. Fix that, and run this again."
