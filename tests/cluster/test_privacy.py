import gzip
import ipaddress
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from pyarrow import fs

from tests.cluster.rig import MARKER, background, free_port, is_listening, wait_until, write_both_analyses
from tests.support import SMALL_T5, TEXTPCI
from textpci_dist import run
from textpci_dist.cli import main
from textpci_dist.engine.session import QUIET
from textpci_dist.labelling.models import find_model

# Where Ray Data looks for a metrics server, if it is collecting usage.
USAGE_QUERY_PORT = 9090


def shareable_text(out):
    files = (file for file in out.rglob("*") if file.is_file() and "private" not in file.relative_to(out).parts)
    return "".join(file.read_text(errors="ignore") for file in files)


@pytest.fixture
def bucket():
    """An S3 server on loopback with the bucket `lab`, and the environment that leads to it."""
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    account = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "made",
        "AWS_SECRET_ACCESS_KEY": "up",
    }
    server = [Path(sys.executable).with_name("moto_server"), "--host", "127.0.0.1", "--port", port]
    with background(server, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: is_listening(port), process)
        keys = {"access_key": "made", "secret_key": "up"}
        s3 = fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True, **keys)
        s3.create_dir("lab")
        yield s3, account


@pytest.mark.slow
def test_a_run_on_s3_equals_a_local_one_stays_on_loopback_and_shows_no_note_or_id(undisturbed, bucket, tmp_path):
    if not shutil.which("strace"):
        assert not os.environ.get("CI")
        pytest.skip("needs strace")
    s3, account = bucket
    patients = {"path": "s3://lab/patients.csv", "include": [f"id != '{MARKER}nobody'"]}
    study = write_both_analyses(tmp_path, patients=patients, notes={"path": "s3://lab/notes*.csv"})
    for name in ("patients.csv", "notes.csv"):
        fs.copy_files(str(tmp_path / name), f"lab/{name}", destination_filesystem=s3)
    calls, log = "trace=connect,bind,sendto,sendmsg,sendmmsg", tmp_path / "trace"
    command = ["strace", "-f", "--seccomp-bpf", "-s0", "-e", calls, "-o", log, TEXTPCI, "run", study]
    # The run must keep quiet by itself, not by what the tests' own Ray has set.
    environment = {name: value for name, value in os.environ.items() if name not in QUIET} | account
    ended = subprocess.run(
        [*command, "--out", "s3://lab/out"], env=environment, cwd=tmp_path, capture_output=True, text=True, check=True
    )

    found = re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', log.read_text())
    addresses = {ipaddress.ip_address(address.removeprefix("::ffff:")) for address in found}
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses
    assert f"htons({USAGE_QUERY_PORT})" not in log.read_text()

    (out := tmp_path / "out").mkdir()
    fs.copy_files("lab/out", str(out), source_filesystem=s3)
    assert (out / "estimates.csv").read_bytes() == (undisturbed.out / "estimates.csv").read_bytes()
    assert not (tmp_path / "s3:").exists()
    assert MARKER in (out / "private/proxy_scores.csv").read_text()
    assert MARKER not in shareable_text(out) + ended.stdout + ended.stderr


@pytest.mark.parametrize(
    ("file", "row", "message"),
    [
        ("notes.csv", "{0},Clinic,2020-06-01,{0},{0}", "5 cells"),
        ("notes.csv", '{0},Clinic,2020-06-01,"{0}"{0}', "quote"),
        ("notes.csv", "{0}p1,Clinic,{0},{0}", "not a date"),
        ("patients.csv", "1,1,{0},1,1,1,1,{0},2020-06-15,1,1", "text in a column of numbers"),
        ("patients.csv", "1,1,1,1,1,1,1,{0},2020-06-15,1,{0}", "event_value"),
    ],
)
def test_a_malformed_row_is_refused_without_being_shown(shared_ray, tmp_path, capfd, file, row, message):
    study = write_both_analyses(tmp_path)
    with (tmp_path / file).open("a") as table:
        print(row.format(MARKER), file=table)
    assert main(["run", str(study), "--out", str(tmp_path / "out")]) == 2
    terminal = "".join(capfd.readouterr())
    assert message in terminal
    assert (MARKER in terminal, shareable_text(tmp_path / "out")) == (False, "")


def test_odd_notes_are_handled_and_rare_things_withheld(undisturbed, tmp_path, capsys):
    study = write_both_analyses(tmp_path, patients={"covariates": ["site"]}, notes={"path": "notes.csv.gz"})
    place = pl.int_range(pl.len())
    site = (
        pl.when(place < 4)
        .then(pl.lit("Tinyville"))
        .when(place % 2 == 0)
        .then(pl.lit("North"))
        .otherwise(pl.lit("South"))
    )
    pl.read_csv(tmp_path / "patients.csv").with_columns(site=site).write_csv(tmp_path / "patients.csv")
    text = (
        pl.when(place == 0)
        .then(pl.lit("diabetes " + "word " * 600_000))
        .when(place == 1)
        .then(pl.lit(""))
        .when(place < 6)
        .then(pl.col("text") + " Has kuru.")
        .otherwise("text")
    )
    content = gzip.compress(pl.read_csv(tmp_path / "notes.csv").with_columns(text=text).write_csv().encode())
    out = shutil.copytree(undisturbed.out, tmp_path / "out")
    (tmp_path / "notes.csv.gz").write_bytes(content)
    flow = run(study, out, progress=False).attrition.filter(analysis="proximal")
    assert flow.filter(step="Notes that are not empty")["notes"].item() == 1199
    assert flow["patients"][-1] == 599
    assert not re.search("kuru|tinyville", shareable_text(out), re.IGNORECASE)

    (tmp_path / "notes.csv.gz").write_bytes(content[:-500])
    assert main(["run", str(study), "--out", str(out)]) == 2
    assert "notes.csv.gz is a truncated or damaged gzip file" in capsys.readouterr().err


@pytest.mark.slow
def test_a_model_folder_on_s3_is_the_same_model(bucket, tmp_path):
    s3, account = bucket
    folder = shutil.copytree(find_model(SMALL_T5).folder(), tmp_path / "model")
    fs.copy_files(str(folder), "lab/model", destination_filesystem=s3)
    program = f"""
from textpci_dist import score_notes
for model in ("s3://lab/model", "{folder}"):
    print(score_notes("Has gout.", condition="gout", model=model)["score"][0])
"""
    environment = os.environ | account | {"HF_ASSETS_CACHE": str(tmp_path / "copies")}
    from_s3, from_here = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()
    assert from_s3 == from_here
