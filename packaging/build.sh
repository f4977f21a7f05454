#!/usr/bin/env bash
# Builds a release archive and a Debian package: build.sh FOLDER [PROGRAM]. With no PROGRAM, it builds one.
set -euo pipefail
mkdir -p "${1:?usage: build.sh FOLDER [PROGRAM]}"
out=$(realpath "$1")
program=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."
if [[ -z $program ]]; then
  cargo build --release --locked
  program=$(realpath "${CARGO_TARGET_DIR:-target}")/release/tracewell
fi
version=$("$program" --version | cut -d ' ' -f 2)

umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
usr=$stage/deb/usr
install -D -s "$program" "$usr/bin/tracewell"
install -D -m 644 -t "$usr/share/doc/tracewell" README.md ARCHITECTURE.md CHANGELOG.md LICENSE-*
cp -r docs spark "$usr/share/doc/tracewell"
"$program" setup man "$usr/share/man/man1"
gzip -9n "$usr"/share/man/man1/*
for place in bash:bash-completion/completions/tracewell zsh:zsh/vendor-completions/_tracewell \
  fish:fish/vendor_completions.d/tracewell.fish; do
  "$program" setup completions "${place%%:*}" | install -D -m 644 /dev/stdin "$usr/share/${place#*:}"
done

name=tracewell-$version-$(uname -m)-linux
tar -C "$stage/deb" --owner=0 --group=0 --transform "s|^usr|$name|" -czf "$out/$name.tar.gz" usr

glibc=$(objdump -T "$program" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
mkdir "$stage/deb/DEBIAN"
cat >"$stage/deb/DEBIAN/control" <<CONTROL
Package: tracewell
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBEMAIL:-The Tracewell project}
Section: devel
Priority: optional
Depends: libc6 (>= ${glibc#GLIBC_}), libgcc-s1
Description: Records a program or a machine, and shows where the time and memory went
 It does the jobs of xperf, wpr, WPA and PerfView, and reads their files.
CONTROL
dpkg-deb --root-owner-group -Zgzip --build "$stage/deb" "$out"
