#!/usr/bin/env bash
# Checks the zip for Windows under Wine: check-windows.sh ZIP LINUX_PROGRAM ETL
# WINE is the command that runs a Windows program, if that is not `wine`.
set -euo pipefail
zip=$(realpath "$1") linux_program=$(realpath "$2") trace=$(realpath "$3")
read -ra wine <<<"${WINE:-wine}"
folder=$(mktemp -d)
trap 'kill "${viewer_PID:-}" 2>/dev/null; rm -rf "$folder"' EXIT
cd "$folder"
python3 -m zipfile -e "$zip" .
cd tracewell-*
export TRACEWELL_CACHE=windows-cache

for command in "stacks" "report processes" "report disk_io"; do
  read -ra words <<<"$command --no-symbols --format csv"
  TRACEWELL_CACHE=linux-cache "$linux_program" "${words[@]}" "$trace" >linux.csv
  "${wine[@]}" tracewell.exe "${words[@]}" "$trace" | cmp - linux.csv
  echo "$command: the same $(wc -l <linux.csv) lines as on Linux"
done

for tool in xperf wpr wpaexporter PerfView; do
  [[ $("${wine[@]}" $tool.exe -help) == *"tracewell ${tool,,} "* ]]
done

coproc viewer { exec "${wine[@]}" tracewell.exe view "$trace" --no-symbols --no-open; }
read -r address <&"${viewer[0]}"
fetch() { curl --silent --fail --noproxy '*' "$@"; }
script=$(fetch "$address" | grep -o 'src="[^"]*\.js"' | cut -d '"' -f 2)
(($(fetch "$address$script" | wc -c) > 50000))
[[ $(fetch --data '{}' "${address}api/summary") == *'"source":"etl"'* ]]
echo "view serves the page"

status=0
"${wine[@]}" tracewell.exe doctor --self-test --report report.zip >self-test.txt || status=$?
((status == 1))
grep "^FAILED .*ETW gave nothing" self-test.txt
python3 -m zipfile -t report.zip
