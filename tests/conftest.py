import os
from pathlib import Path

import pytest

from textpci_dist.engine.session import ray_session


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests of one folder, which share their fixtures, in one process. The slowest folders start first."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
    items.sort(key=lambda item: item.path.parent.name not in ("cluster", "pipeline", "manual"))


@pytest.fixture(scope="session")
def reference_data():
    """The folder of outside data sets, which are not part of the project."""
    folder = os.environ.get("TEXTPCI_REFERENCE_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder)
    if os.environ.get("CI"):
        pytest.fail("CI must run the reference tests: set TEXTPCI_REFERENCE_DATA")
    pytest.skip("set TEXTPCI_REFERENCE_DATA to the folder of reference data")


@pytest.fixture(scope="session")
def shared_ray():
    """One private Ray for every test that runs a study in this process."""
    with ray_session(None, cpus=2):
        yield
