#!/usr/bin/env bash
# Checks a wheel in a new virtual environment, far from any checkout and with no Rust: check-wheel.sh WHEEL ETL
set -euo pipefail
wheel=$(realpath "${1:?usage: check-wheel.sh WHEEL ETL}") trace=$(realpath "${2:?usage: check-wheel.sh WHEEL ETL}")
root=$(realpath "$(dirname "$0")/..")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
python3 -m venv environment
environment/bin/pip install --quiet --disable-pip-version-check --no-compile --only-binary :all: \
  "$wheel[pandas,polars]" ipykernel nbclient
cp "$root/docs/guides/notebook.ipynb" .

mkdir tools
ln -s "$(command -v sh)" tools
alone() { env -i HOME="$folder" PATH="$folder/environment/bin:$folder/tools" "$@"; }

alone tracewell record -o shell.twl -- sh -c 'i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done'
# As under a notebook's kernel, the environment is not on the path.
env -i HOME="$folder" PATH="$folder/tools" environment/bin/python - "$trace" <<'PYTHON'
import sys
from pathlib import Path

import tracewell

assert tracewell.program() == Path("environment/bin/tracewell").resolve()
assert Path(tracewell.__file__).with_name("py.typed").exists()
assert "sh" in tracewell.open("shell.twl").table("processes").to_polars()["name"]
etl = tracewell.open(sys.argv[1], no_symbols=True)
assert etl.info()["source"] == "etl"
samples = etl.table("samples")
assert len(samples.to_pandas()) == etl.sql("select count(*) as n from samples").to_dicts()[0]["n"] > 0
PYTHON

alone jupyter execute --output executed notebook.ipynb
alone python - <<'PYTHON'
import json

cells = json.load(open("executed.ipynb"))["cells"]
shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
pages = ["".join(data.get("text/html", "")) for data in shown]
pictures = ["".join(data.get("image/svg+xml", "")) for data in shown]
assert any("<iframe" in page and "count_primes" in page for page in pages), "no flame graph"
assert any("CPUs busy" in picture and "python" in picture for picture in pictures), "no timeline"
assert any("<table" in page and "count_primes" in page for page in pages), "no table"
PYTHON
echo "$wheel works"
