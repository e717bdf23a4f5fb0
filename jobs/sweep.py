"""`textpci sweep`, as a Ray job: ray job submit --working-dir . -- python jobs/sweep.py STUDY --out DIR"""

import sys

from textpci_dist.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "sweep")
    sys.exit(main())
