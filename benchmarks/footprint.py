"""The bootstrap's memory as replicates and patients grow, and how soon the quick commands answer."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import measure
from pairs import timed

from textpci_dist.simulate.hospital import simulate_hospital

BOOTSTRAP = "from peers.statistics import *; our_intervals(bootstrap_frame({}), {})"


def main() -> None:
    here = Path(__file__).parent
    for patients, replicates in ((15_000, 200), (15_000, 2000), (1_000_000, 100)):
        program = f"import sys; sys.path.append({str(here)!r}); {BOOTSTRAP.format(patients, replicates)}"
        print(f"{patients:,} patients, {replicates:,} replicates: {measure([sys.executable, '-c', program])}")

    with tempfile.TemporaryDirectory() as name:
        hospital, folder = simulate_hospital(500, seed=0), Path(name)
        hospital.patients.write_csv(folder / "patients.csv")
        hospital.notes.write_csv(folder / "notes.csv")
        (folder / "study.toml").write_text((here.parent / "textpci_dist/simulate/demo.toml").read_text())
        for arguments in (["--help"], ["check", folder / "study.toml"]):
            command = [Path(sys.executable).with_name("textpci"), *arguments]
            seconds = [timed(lambda: subprocess.check_output(command)).seconds for _ in range(5)]  # noqa: B023
            print(f"textpci {arguments[0]}: {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
