"""The one `run` behind the command line, pytest and Python."""

from pathlib import Path
from tempfile import mkdtemp

from gapsight.report.html import write_report
from gapsight.runner import Results, Suite, load_suite
from gapsight.runner.execute import execute, prepare
from gapsight.runner.progress import Progress


def run(
    suite: Suite | str | Path,
    out: str | Path | None = None,
    *,
    fresh: bool = False,
    batch_size: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Results:
    """Run a suite or a suite file, and write its results, images and report to `out`.

    Work that an earlier run left in `out` is reused unless `fresh` is set. Without `out`, a new
    temporary folder is used; `Results.folder` names it.
    """
    suite = suite if isinstance(suite, Suite) else load_suite(suite)
    folder = Path(mkdtemp(prefix="gapsight-") if out is None else out).absolute()
    context = prepare(suite, folder, batch_size=batch_size, device=device, progress=progress)
    return execute(suite, context, fresh=fresh, finish=write_report)
