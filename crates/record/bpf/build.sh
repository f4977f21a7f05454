#!/bin/sh
# Builds recorder.o, or the file named. The object is committed, so that installing Tracewell needs no clang.
set -eu
out=$(realpath "${1:-$(dirname "$0")/recorder.o}")
cd "$(dirname "$0")"
clang -O2 -g -Wall -Werror -target bpfel -mcpu=v3 -ffile-compilation-dir=. \
  -I "/usr/include/$(uname -m)-linux-gnu" -c recorder.c -o "$out"
llvm-strip -g "$out"
