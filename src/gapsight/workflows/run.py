"""The one `run` behind the command line, pytest and Python."""

from pathlib import Path

from gapsight.core.files import resolve_path
from gapsight.core.output_folder import output_folder
from gapsight.report.html import write_report
from gapsight.runner import Results, Suite, load_suite
from gapsight.runner.cluster import spread
from gapsight.runner.execute import execute, prepare
from gapsight.runner.progress import Progress
from gapsight.runner.store import guard_run
from gapsight.runner.suite import input_paths
from gapsight.runner.suite_text import baseline_beside


def run(
    suite: Suite | str | Path,
    out: str | Path | None = None,
    *,
    baseline: str | Path | None = None,
    fresh: bool = False,
    batch_size: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run a suite or a suite file, and write its results, images and report to `out`.

    Work that an earlier run left in `out` is reused unless `fresh` is set. Without `out`,
    `Results.folder` is a temporary folder, which is removed with the results. `workers` starts a
    local Dask cluster, and `scheduler` is the address of one to join. `baseline` takes the place
    of the suite's. A suite file that names none has `SUITE.baseline.json`, if that lies beside it.
    """
    suite = suite if isinstance(suite, Suite) else load_suite(suite)
    beside = suite.file and baseline_beside(suite.file)
    if unnamed := baseline is None and suite.baseline is None and beside and beside.is_file():
        baseline = beside
    if baseline is not None:
        suite = suite.model_copy(update={"baseline": resolve_path(baseline, Path.cwd())})
    folder = output_folder(out)
    guard_run(folder, input_paths(suite))  # Before the model loads, which takes time.
    context = prepare(suite, folder, batch_size=batch_size, device=device, progress=progress)
    if unnamed:
        context.notes.append(f"The baseline is {baseline}, which lies beside the suite.")
    with spread(suite, context, device=device, workers=workers, scheduler=scheduler):
        return execute(suite, context, fresh=fresh, finish=write_report)
