import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real photos, weights and published outputs, which the project cannot ship."""
    folder = os.environ.get("GAPSIGHT_REFERENCE_DATA")
    if not folder:
        pytest.skip("GAPSIGHT_REFERENCE_DATA is not set")
    return Path(folder).resolve()
