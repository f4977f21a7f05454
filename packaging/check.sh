#!/usr/bin/env bash
# Checks that an installed program records, reports and serves the viewer, far from any checkout: check.sh PROGRAM
set -euo pipefail
program=$(realpath "$1")
packaging=$(realpath "$(dirname "$0")")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"$program" record -- sh -c 'i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done'
[[ $("$program" report processes trace.twl --columns name --format csv) == *sh* ]]
(($("$program" stacks trace.twl --format csv | wc -l) > 5))
"$packaging/check-viewer.sh" recording "$program" view trace.twl
echo "$program works"
