"""Progress, as bars on a terminal and as lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.table import Column

from gapsight.report.console import open_console, plain, say
from gapsight.report.wording import printable
from gapsight.runner.progress import Progress

_SECONDS_BETWEEN_LINES = 15


class TerminalProgress(Progress):
    """One bar for each pass over the samples. Until the first, the model is loading."""

    def __init__(self, display: bars.Progress) -> None:
        self._display = display
        self._task = display.add_task("Loading", total=None)
        self._total: int | None = None

    def start(self, title: str, samples: int) -> None:
        if self._total is None:
            self._display.remove_task(self._task)
        else:
            self._display.update(self._task, completed=self._total)
        self._task = self._display.add_task(printable(title), total=samples)
        self._total = samples

    def advance(self, samples: float) -> None:
        self._display.advance(self._task, samples)

    def tell(self, line: str) -> None:
        self._display.console.print(plain(line))


class LogProgress(Progress):
    """A line now and then, so that a short run prints none."""

    def __init__(self) -> None:
        self._title, self._done, self._total = "", 0.0, 0
        self._last_line = time.monotonic()

    def start(self, title: str, samples: int) -> None:
        self._title, self._done, self._total = title, 0, samples

    def advance(self, samples: float) -> None:
        self._done += samples
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self.tell(f"{self._title}: {round(self._done):,} of {self._total:,}")

    def tell(self, line: str) -> None:
        say(line, stderr=True)
        self._last_line = time.monotonic()


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars that vanish when the run ends. A log or a pipe gets lines."""
    console = open_console(stderr=True)
    if not console.file.isatty() or console.is_dumb_terminal:
        yield LogProgress()
        return
    title = Column(no_wrap=True, overflow="ellipsis", max_width=36)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False, table_column=title),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        yield TerminalProgress(display)
