#!/usr/bin/env bash
# Checks that a program, and each library that it carries to preload, needs nothing that the oldest supported glibc
# lacks: check-glibc.sh PROGRAM [SYSROOT]. Given that glibc's files, it also records an x86-64 program on them.
set -euo pipefail
program=$(realpath "${1:?usage: check-glibc.sh PROGRAM [SYSROOT]}")
sysroot=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."
oldest=$(<packaging/oldest-glibc)
preloaded=(crates/record/preload/*.c)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

fail() {
  echo "$program: $1" >&2
  exit 1
}

check_file() {
  local file=$1 what=$2 newest unversioned others
  # A need that is not a number, such as GLIBC_ABI_DT_RELR, sorts last and so fails too.
  newest=$(readelf --version-info "$file" | grep -o 'GLIBC_[0-9A-Z_.]*' | sort -V | tail -n 1)
  [[ $(printf '%s\n' "$newest" "GLIBC_$oldest" | sort -V | tail -n 1) == "GLIBC_$oldest" ]] || fail "$what needs $newest"
  # A library links even if it calls what that glibc does not have. Such a symbol gets no version.
  unversioned=$(readelf --wide --dyn-syms "$file" | awk '$5 == "GLOBAL" && $7 == "UND" && $8 !~ /@GLIBC_/ { print $8 }')
  [[ -z $unversioned ]] || fail "$what needs symbols from outside glibc $oldest: ${unversioned//$'\n'/ }"
  others=$(readelf --dynamic "$file" | awk '/NEEDED/ && !/\[(lib(c|m|dl|pthread|rt|util)\.so|ld-linux)/ { print $NF }')
  [[ -z $others ]] || fail "$what needs ${others//$'\n'/ }"
  echo "$what needs at most $newest"
}

check_file "$program" "The program"
# The start of a 64-bit shared object, up to its type. The first is the program's own.
libraries=0
for offset in $(LC_ALL=C grep -obUaP '\x7fELF\x02\x01\x01.\x00{8}\x03\x00' "$program" | cut -d : -f 1 | grep -vx 0); do
  tail -c "+$((offset + 1))" "$program" >"$folder/library"
  check_file "$folder/library" "The library at byte $offset"
  libraries=$((libraries + 1))
done
((libraries == ${#preloaded[@]})) || fail "found $libraries libraries in it, and not ${#preloaded[@]}"
[[ -n $sysroot ]] || exit 0

# The recorder and the recorded program both run on the old loader, which binds every symbol at once.
on_old_glibc=(env LD_BIND_NOW=1 "$sysroot/lib64/ld-linux-x86-64.so.2" --inhibit-cache --library-path "$sysroot/lib64")
cd "$folder"
cat >leak.c <<'C'
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void leak(void) { kept = malloc(100000); }
int main(void) {
    for (int i = 0; i < 10; i++) leak();
    puts(gnu_get_libc_version());
}
C
python3 -m ziglang cc -target "x86_64-linux-gnu.$oldest" -O2 leak.c -o leak
version=$("${on_old_glibc[@]}" "$program" record --on HEAP --stacks HEAP -- "${on_old_glibc[@]:2}" ./leak)
[[ $version == "$oldest" ]] || fail "the recorded program ran on glibc $version"
query="select sum(bytes) from net_heap where stack_has(stack, '!main') and stack_has(stack, '!leak')"
leaked=$("${on_old_glibc[@]}" "$program" sql "$query" trace.twl --format csv | tail -n 1)
[[ $leaked == 1000000 ]] || fail "on glibc $oldest it found a leak of '$leaked' bytes, and not 1000000"
echo "$program records a heap on glibc $oldest"
