"""`gapsight demo`."""

import shlex
from pathlib import Path

from gapsight.cli.options import BatchSize, Device, Out
from gapsight.cli.run import run
from gapsight.report.console import say


def demo(
    out: Out = Path("gapsight-demo"), batch_size: BatchSize = None, device: Device = "auto"
) -> int:
    """See a real shortcut: a watermark that makes a ResNet-18 lean toward "carton".

    It needs no file of yours, and leaves a suite to start from. The first run downloads the
    model (47 MB).
    """
    from gapsight.workflows.demo import SUITE_FILE, lay_out

    if kept := lay_out(out):
        say(f"{out / SUITE_FILE} differed from the demo's suite. It is kept as {kept}.")
    run(out / SUITE_FILE, out, batch_size=batch_size, device=device)
    command = shlex.join(["gapsight", "run", str(out / SUITE_FILE)])
    say(f"\nNext, put your own model and photos into the demo's suite file, and run:\n  {command}")
    return 0
