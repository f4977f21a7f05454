#!/usr/bin/env bash
# Checks that an installed program records, reports and serves the viewer, far from any checkout: check.sh PROGRAM
set -euo pipefail
program=$(realpath "$1")
folder=$(mktemp -d)
trap 'kill "${viewer_PID:-}" 2>/dev/null; rm -rf "$folder"' EXIT
cd "$folder"

"$program" record -- sh -c 'i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done'
[[ $("$program" report processes trace.twl --columns name --format csv) == *sh* ]]
(($("$program" stacks trace.twl --format csv | wc -l) > 5))
coproc viewer { exec "$program" view trace.twl --no-open; }
read -r address <&"${viewer[0]}"
fetch() { curl --silent --fail --noproxy '*' "$@"; }
script=$(fetch "$address" | grep -o 'src="[^"]*\.js"' | cut -d '"' -f 2)
(($(fetch "$address$script" | wc -c) > 50000))
[[ $(fetch --data '{}' "${address}api/summary") == *'"source":"recording"'* ]]
echo "$program works"
