#!/usr/bin/env bash
# Checks that a command serves the viewer's page, and a trace from that source: check-viewer.sh SOURCE COMMAND...
set -euo pipefail
coproc viewer { exec "${@:2}" --no-open; }
trap 'kill "$viewer_PID"' EXIT
read -r address <&"${viewer[0]}"
fetch() { curl --silent --fail --noproxy '*' "$@"; }
script=$(fetch "$address" | grep -o 'src="[^"]*\.js"' | cut -d '"' -f 2)
(($(fetch "$address$script" | wc -c) > 50000))
[[ $(fetch --data '{}' "${address}api/summary") == *"\"source\":\"$1\""* ]]
