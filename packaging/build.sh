#!/usr/bin/env bash
# Builds a release archive, a Debian package and a wheel of each program: build.sh FOLDER [PROGRAM...]
# With no PROGRAM, it compiles one for x86-64 and one for aarch64. One of them must run on this machine.
set -euo pipefail
mkdir -p "${1:?usage: build.sh FOLDER [PROGRAM...]}"
out=$(realpath "$1")
programs=()
for program in "${@:2}"; do programs+=("$(realpath "$program")"); done
cd "$(dirname "$0")/.."
if ((${#programs[@]} == 0)); then
  for architecture in x86_64 aarch64; do programs+=("$(packaging/compile.sh $architecture)"); done
fi

architecture_of() {
  case $(LC_ALL=C readelf --file-header "$1") in
  *X86-64*) echo x86_64 ;;
  *AArch64*) echo aarch64 ;;
  *) echo "$1 is for neither x86-64 nor aarch64" >&2 && return 1 ;;
  esac
}
declare -A debian_names=([x86_64]=amd64 [aarch64]=arm64)

native=
for program in "${programs[@]}"; do
  packaging/check-glibc.sh "$program"
  if [[ $(architecture_of "$program") == "$(uname -m)" ]]; then native=$program; fi
done
version=$("${native:?no program runs on this machine, and one must write the manual pages}" --version | cut -d ' ' -f 2)

umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
usr=$stage/deb/usr
install -D -m 644 -t "$usr/share/doc/tracewell" README.md ARCHITECTURE.md CHANGELOG.md LICENSE-*
cp -r docs spark "$usr/share/doc/tracewell"
"$native" setup man "$usr/share/man/man1"
gzip -9n "$usr"/share/man/man1/*
for place in bash:bash-completion/completions/tracewell zsh:zsh/vendor-completions/_tracewell \
  fish:fish/vendor_completions.d/tracewell.fish; do
  "$native" setup completions "${place%%:*}" | install -D -m 644 /dev/stdin "$usr/share/${place#*:}"
done

mkdir "$stage/deb/DEBIAN"
for program in "${programs[@]}"; do
  architecture=$(architecture_of "$program")
  install -D -s --strip-program "$architecture-linux-gnu-strip" "$program" "$usr/bin/tracewell"
  name=tracewell-$version-$architecture-linux
  tar -C "$stage/deb" --owner=0 --group=0 --transform "s|^usr|$name|" -czf "$out/$name.tar.gz" usr

  cat >"$stage/deb/DEBIAN/control" <<CONTROL
Package: tracewell
Version: $version
Architecture: ${debian_names[$architecture]}
Maintainer: ${DEBEMAIL:-The Tracewell project}
Section: devel
Priority: optional
Depends: libc6 (>= $(<packaging/oldest-glibc))
Description: Records a program or a machine, and shows where the time and memory went
 It does the jobs of xperf, wpr, WPA and PerfView, and reads their files.
CONTROL
  dpkg-deb --root-owner-group -Zgzip --build "$stage/deb" "$out"

  TRACEWELL_WHEEL_PROGRAM=$usr/bin/tracewell TRACEWELL_WHEEL_PLATFORM=manylinux_$(<packaging/oldest-glibc)_$architecture \
    python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$out" .
done
