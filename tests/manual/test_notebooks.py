import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

pytestmark = pytest.mark.slow
NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
# What each notebook's prose says that its cells will show.
SHOWN = {
    "four_traps": ["It is unverified", "No estimate can be offered", "backdoor_proxy"],
    "confounder_discovery": ["It is unverified", "text:dementia", "text:anemia", "text:frailty"],
    "describing_a_condition": ["The signs helped"],
    "reading_a_sweep": ["<svg", "unverified", "fail"],
    "refitting_the_cohort": ["Proxy w1 (ecg) recorded", "dementia", "hazard_ratio", "bridge"],
}
# Run after a notebook's own cells.
ASSERTED = {
    "refitting_the_cohort": """
assert len(both) == 5
np.testing.assert_allclose(both["refitted"], both["reported"], rtol=1e-6, equal_nan=False)
primary = estimates[estimates["primary"]]
assert len(primary) == 2 and set(primary["estimate"]) <= set(both["reported"])
"""
}


@pytest.mark.parametrize("file", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda file: file.stem)
def test_a_notebook_runs_on_the_public_api(file, tmp_path, tmp_path_factory):
    notebook = nbformat.read(file, as_version=4)
    assert not re.search(r"textpci_dist\.", "".join(cell.source for cell in notebook.cells))
    notebook.cells.append(nbformat.v4.new_code_cell(ASSERTED.get(file.stem, "")))
    # Over TCP, another process can take one of the kernel's ports between its choice and its use.
    kernel = AsyncKernelManager(transport="ipc", ip=str(tmp_path_factory.mktemp("k") / "ipc"))
    client = NotebookClient(notebook, km=kernel, timeout=300, resources={"metadata": {"path": tmp_path}})
    client.execute(cleanup_kc=True)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.output_type == "stream"] == []
    shown = str(outputs)
    assert [part for part in SHOWN[file.stem] if part not in shown] == []
