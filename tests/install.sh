#!/usr/bin/env bash
# Installs the last commit as users would, outside the checkout, and runs the demo there.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

demo_from() {
  "${PYTHON:-python3}" -m venv --clear environment
  environment/bin/pip install --quiet --constraint "$repository/constraints.txt" "$1"
  rm -rf out
  environment/bin/textpci demo --out out
  test -s out/report.html
}

"${PYTHON:-python3}" -m venv environment
environment/bin/pip wheel --quiet --no-deps --wheel-dir dist "git+file://$repository"
demo_from dist/*.whl
demo_from "git+file://$repository"
