"""`textpci run`, as a Ray job: ray job submit --working-dir . -- python jobs/run_study.py STUDY --out DIR"""

import sys

from textpci_dist.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "run")
    sys.exit(main())
