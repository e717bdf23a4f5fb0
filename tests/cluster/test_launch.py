import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from ray._private.runtime_env.packaging import create_package
from ray.autoscaler._private.util import validate_config

from tests.cluster.rig import assert_same_results, background, free_port, is_listening, wait_until
from textpci_dist import InputError, run
from textpci_dist.cli import parser

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent


def test_the_cluster_file_is_valid_and_private():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    validate_config(config)
    assert (config["auth_mode"], config["provider"]["use_internal_ips"]) == ("token", True)
    for kind in config["available_node_types"].values():
        assert not kind["node_config"]["NetworkInterfaces"][0]["AssociatePublicIpAddress"]
    with pytest.raises(Exception, match="auth_mod"):
        validate_config(config | {"auth_mod": "token"})


def test_a_job_takes_code_and_studies_along_and_no_data(tmp_path):
    wanted = ["jobs/sweep.py", "studies/grid.toml", "study.toml", "textpci_dist/text/data/cues.txt"]
    for name in (*wanted, "notes.txt", "notes.pq", "export/notes.json", "jobs/a.xlsm", "studies/out/private/b"):
        (file := tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    shutil.copy(ROOT / ".rayignore", tmp_path / "clone")
    create_package(str(tmp_path / "clone"), tmp_path / "job.zip", include_gitignore=False)
    assert sorted(zipfile.ZipFile(tmp_path / "job.zip").namelist()) == wanted


@pytest.mark.slow
def test_a_submitted_job_equals_a_local_run(closed_environment, undisturbed, tmp_path):
    environment = closed_environment | {"PATH": f"{BIN}:{closed_environment['PATH']}"}
    dashboard = free_port()
    ports = ["--port", free_port(), "--dashboard-port", dashboard, "--dashboard-agent-listen-port", free_port()]
    head = [
        BIN / "ray",
        "start",
        "--head",
        "--block",
        "--num-cpus",
        1,
        *ports,
        "--temp-dir",
        f"{environment['HOME']}/r",
    ]
    log = tmp_path / "head.log"
    with log.open("w") as output, background(head, env=environment, stdout=output, stderr=output) as process:
        wait_until(lambda: is_listening(dashboard) and "--block" in log.read_text(), process)
        submit = [
            BIN / "ray",
            "job",
            "submit",
            "--address",
            f"http://127.0.0.1:{dashboard}",
            "--runtime-env",
            "jobs/runtime_env.yaml",
        ]
        job = ["python", "jobs/run_study.py", undisturbed.study, "--out", tmp_path / "out"]
        subprocess.run([*submit, "--", *job], cwd=ROOT, env=environment, check=True, timeout=400)
    assert_same_results(tmp_path / "out", undisturbed.out)


def test_results_are_not_written_where_ray_would_delete_them(undisturbed, tmp_path):
    with pytest.raises(InputError, match="absolute path"):
        run(undisturbed.study, tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1/out")


def test_the_kuberay_job_and_the_slurm_script_parse():
    job = yaml.safe_load((ROOT / "jobs/kuberay.yaml").read_text())["spec"]
    assert parser().parse_args(job["entrypoint"].split()[1:]).gpus == 1
    assert f"ray=={job['rayClusterSpec']['rayVersion']}" in (ROOT / "cluster.yaml").read_text()
    subprocess.run(["bash", "-n", ROOT / "jobs/slurm.sh"], check=True)
