#!/bin/sh
# Fuzz the link library with libFuzzer: run.sh datagram|reassembly [SECONDS]
# The corpus and any crashing input stay in the cache.
set -eu
target=${1:?name a target: datagram or reassembly}
work=${TORQUIC_CACHE:-$HOME/.cache/torquic}/cargo/fuzz
host=$(rustc -vV | sed -n 's/^host: //p')

RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module -Coverflow-checks"
for option in level=4 inline-8bit-counters pc-table trace-compares; do
  RUSTFLAGS="$RUSTFLAGS -Cllvm-args=-sanitizer-coverage-$option"
done
export RUSTFLAGS

mkdir -p "$work/corpus/$target"
exec cargo run --release --locked --manifest-path "$(dirname "$0")/Cargo.toml" \
  --target "$host" --target-dir "$work" --bin "$target" -- \
  -len_control=0 -max_total_time="${2:-600}" -artifact_prefix="$work/" "$work/corpus/$target"
