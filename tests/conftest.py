import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real photos, weights and published outputs, which the project cannot ship."""
    folder = os.environ.get("GAPSIGHT_REFERENCE_DATA")
    if not folder:
        pytest.skip("GAPSIGHT_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def _temporary_folders_under_pytest(tmp_path_factory):
    """A failed assertion keeps a temporary folder. Under that of pytest, it is cleared in time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temp")))
        yield
