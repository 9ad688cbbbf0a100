"""`gapsight demo`."""

import shlex
from pathlib import Path

from gapsight.cli.options import Out
from gapsight.report.console import say


def demo(out: Out = Path("gapsight-demo")) -> int:
    """Test a pretrained ResNet-18 on three photos, and leave a suite to start from.

    It needs no file of yours. The first run downloads the model (47 MB).
    """
    from gapsight.report.progress import progress_bars
    from gapsight.report.terminal import print_summary
    from gapsight.workflows.demo import SUITE_FILE, run_demo

    with progress_bars() as progress:
        results = run_demo(out, progress)
    print_summary(results)
    command = shlex.join(["gapsight", "run", str(out / SUITE_FILE)])
    say(f"\nNext, put your own model and photos into the demo's suite file, and run:\n  {command}")
    return 0
