#!/usr/bin/env bash
# Checks the zip for Windows under Wine: check-windows.sh ZIP LINUX_PROGRAM ETL
# WINE is the command that runs a Windows program, if that is not `wine`.
set -euo pipefail
zip=$(realpath "$1") linux_program=$(realpath "$2") trace=$(realpath "$3")
read -ra wine <<<"${WINE:-wine}"
packaging=$(realpath "$(dirname "$0")")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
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

# Each DLL is mapped, and no read may be.
mappings=$(TRACEWELL_CACHE=empty-cache WINEDEBUG=-all,+virtual "${wine[@]}" tracewell.exe info --no-symbols "$trace" 2>&1 |
  grep -ac "NtMapViewOfSection handle")
echo "reading it maps $mappings files"
((mappings < 200))

for tool in xperf wpr wpaexporter PerfView; do
  [[ $("${wine[@]}" $tool.exe -help) == *"tracewell ${tool,,} "* ]]
done

"$packaging/check-viewer.sh" etl "${wine[@]}" tracewell.exe view "$trace" --no-symbols
echo "view serves the page"

status=0
"${wine[@]}" tracewell.exe doctor --self-test --report report.zip >self-test.txt || status=$?
((status == 1))
grep "^FAILED .*ETW gave nothing" self-test.txt
python3 -m zipfile -t report.zip
