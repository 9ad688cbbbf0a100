"""The wheel holds all that the package reads. `make wheel-check` installs and runs it."""

from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

import gapsight
from support.surface import ROOT


def test_the_wheel_holds_every_file_of_the_package_and_its_licence(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        names = set(archive.namelist())
    files = [file for file in (ROOT / "src/gapsight").rglob("[!.]*") if file.is_file()]
    own = {file.relative_to(ROOT / "src").as_posix() for file in files if file.suffix != ".pyc"}
    about = f"gapsight-{gapsight.__version__}.dist-info/"
    assert {name for name in names if not name.startswith(about)} == own
    assert {
        "gapsight/py.typed",
        "gapsight/changes/fonts/cjk.otf",
        "gapsight/changes/fonts/OFL.txt",
        "gapsight/report/templates/report.html.j2",
        "gapsight/workflows/demo/suite.yaml",
        "gapsight/workflows/demo/masks/subject/cat.png",
        f"{about}licenses/LICENSE",
        f"{about}entry_points.txt",
    } <= names
