#!/usr/bin/env bash
# Compiles the program for the oldest glibc that we support, and prints where it is:
#   compile.sh x86_64|aarch64 [release|dev] [CARGO OPTION...]
# Zig is the C compiler and the linker, since it can link against any glibc. `pip install ziglang cargo-zigbuild` installs it.
set -euo pipefail
cd "$(dirname "$0")/.."
architecture=${1:?usage: compile.sh x86_64|aarch64 [release|dev] [CARGO OPTION...]}
profile=${2:-release}
target=$architecture-unknown-linux-gnu

[[ -d $(rustc --print target-libdir --target "$target") ]] || rustup target add "$target" >&2
cargo-zigbuild zigbuild --locked -p tracewell --profile "$profile" --target "$target.$(<packaging/oldest-glibc)" "${@:3}" >&2
realpath "${CARGO_TARGET_DIR:-target}/$target/${profile/#dev/debug}/tracewell"
