import os
import secrets
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cluster.rig import write_both_analyses
from textpci_dist import run
from textpci_dist.engine.session import private_environment


@pytest.fixture(scope="session")
def undisturbed(shared_ray, tmp_path_factory):
    """A study with both analyses, and its results from a local run in one shard."""
    study = write_both_analyses(tmp_path_factory.mktemp("undisturbed"))
    run(study, study.parent / "out", progress=False)
    return SimpleNamespace(study=study, out=study.parent / "out")


@pytest.fixture(scope="module")
def closed_environment():
    """The environment in which a Ray of the tests' own calls nothing outside. Its HOME is private."""
    with tempfile.TemporaryDirectory(prefix="tp", dir="/tmp", ignore_cleanup_errors=True) as home:
        own = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16), "RAY_TMPDIR": home}
        yield os.environ | private_environment(Path(home)) | own
