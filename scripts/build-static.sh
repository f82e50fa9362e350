#!/bin/sh
# Builds statically linked binaries into a directory: build-static.sh DIRECTORY BINARY...
set -eu
output_directory=$1
shift
root=$(dirname "$0")/..
# Without --target, RUSTFLAGS would also apply to procedural macros, which cannot be static.
target=$(rustc --print host-tuple)
mkdir -p "$output_directory"
for binary in "$@"; do
    RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --locked \
        --manifest-path "$root/Cargo.toml" --target "$target" --bin "$binary"
    cp "${CARGO_TARGET_DIR:-$root/target}/$target/release/$binary" "$output_directory/"
done
