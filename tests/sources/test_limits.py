"""Oversized input is refused by name, in a process whose memory is watched."""

import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from benchmarks.fuzz import too_slow
from tests.support import write_text_study
from textpci_dist import InputError, check

MEGABYTE = 1 << 20


def huge_line(rows_before, start="", piece="a"):
    def write(file):
        # Gzip members may follow one another, so the huge one is packed only once.
        top = "id,kind,day,text\n" + "p1,Clinic,2020-01-01,Well\n" * rows_before + start
        member = gzip.compress((piece * MEGABYTE).encode())
        file.write_bytes(gzip.compress(top.encode()) + member * 4000)

    return write


def huge_cell(file):
    book = openpyxl.Workbook()
    for row in (["id", "kind", "day", "text"], ["p1", "Clinic", "2020-01-01", "HUGE"]):
        book.active.append(row)
    book.save(small := io.BytesIO())
    with zipfile.ZipFile(small) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            before, found, after = source.read(name).partition(b"HUGE")
            with target.open(name, "w") as part:
                part.writelines([before, *[b"a" * MEGABYTE] * (600 if found else 0), after])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("early.csv.gz", huge_line(0)),
        ("late.csv.gz", huge_line(5000)),
        ("cells.csv.gz", huge_line(5000, piece='"\n",')),
        ("lines.csv.gz", huge_line(5000, start='p1,Clinic,2020-01-01,"', piece="\n")),
        ("cell.xlsx", huge_cell),
    ],
)
def test_a_small_file_that_unpacks_to_a_huge_row(tmp_path, name, write):
    write(tmp_path / name)
    study = write_text_study(tmp_path, notes={"path": name})
    program = f"""
import resource
from textpci_dist.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
raise SystemExit(main(["check", "{study}"]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.returncode, name in done.stderr, "longer than" in done.stderr) == (2, True, True), done.stderr


@pytest.mark.parametrize("text", ["a = " + "[" * 100_000, "a." * 100_000 + "a = 1", "[" + "a." * 50 + "a]"], ids=len)
def test_a_deeply_nested_study(tmp_path, text):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=r"study\.toml nests"):
        check(tmp_path / "study.toml")


def test_no_text_crashes_a_rule_or_a_reader_or_takes_it_quadratic_time():
    assert list(too_slow(25, 400_000)) == []
