import subprocess
import sys

from tests.support import text_tables, write_text_study
from textpci_dist.cli import main
from textpci_dist.workflows.check import check


def test_check_shows_the_cohort_and_the_cost(tmp_path):
    patients, notes = text_tables()
    checked = check(write_text_study(tmp_path, (patients, notes[:-100])))
    assert checked.attrition.select("patients", "notes").row(-1) == (500, 1000)
    assert checked.streams.select("stream", "patients", "prompts").rows() == [
        ("w1 (Clinic)", 600, 500),
        ("z1 (Nursing)", 500, 500),
    ]


def test_check_loads_nothing_heavy_and_writes_nothing(tmp_path):
    study = write_text_study(tmp_path)
    program = f"import sys; from textpci_dist.cli import main; main(['check', '{study}']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path)
    assert "No fault found" in printed
    assert not {"ray", "torch", "sklearn", "scipy", "matplotlib", "spacy", "pandas"} & set(printed.split())
    assert len(list(tmp_path.iterdir())) == 3


def test_a_fault_exits_2(tmp_path, capsys):
    assert main(["check", str(write_text_study(tmp_path, patients={"covariates": ["agee"]}))]) == 2
    assert "Did you mean 'age'" in capsys.readouterr().err
