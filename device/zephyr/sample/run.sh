#!/usr/bin/env bash
# Builds the sample with your Zephyr, provisions a new device, runs it, and audits what it sent.
# Usage: run.sh [qemu_cortex_m0 | native_sim | native_sim/native/64] [SECONDS]
# Run it inside a west workspace, with the variables of the client.env that `sealtrail up` wrote.
# With TRANSPORT=tcp, native_sim sends to a gateway that you run on 127.0.0.1:7878.
set -euo pipefail
board=${1:-qemu_cortex_m0} seconds=${2:-5}
sample=$(cd "$(dirname "$0")" && pwd)
root=$sample/../../..
sealtrail=${SEALTRAIL_BIN:-$root/target/release/sealtrail}
build=$root/target/zephyr-sample/${board//\//_}

fail() {
    echo "run.sh: $1" >&2
    exit 2
}

case $board in
qemu_cortex_m0) layout=(--base-address 0x3f000 --erase-size 1024 --write-size 4) ;;
native_sim | native_sim/native/64) layout=(--base-address 0x104000 --erase-size 4096 --write-size 1) ;;
*) fail "cannot run $board here; docs/zephyr.md says how to flash a real board" ;;
esac
case ${TRANSPORT:-}:$board in
:*) settings=() ;;
tcp:native_sim*) settings=(-- -DEXTRA_CONF_FILE=network.conf) layout+=(--storage-mode outbox) build+=-tcp ;;
*) fail "TRANSPORT may only be tcp, and only on native_sim" ;;
esac
[[ $seconds =~ ^[1-9][0-9]*$ ]] || fail "SECONDS must be a whole number above 0, not $seconds"
command -v west >/dev/null || fail "west is not on PATH; install Zephyr first"
[[ -x $sealtrail ]] || fail "there is no $sealtrail; run make, or set SEALTRAIL_BIN"
[[ -n ${SEALTRAIL_URL:-} ]] || fail "SEALTRAIL_URL is not set; export the variables of client.env"

west build --board "$board" --build-dir "$build" "$sample" "${settings[@]}"

# An image must never be used twice, so each run is a new device, and its key goes when the run ends.
run=$(mktemp -d)
trap 'rm -rf "$run"' EXIT
name=zephyr-sample-$(date +%s)-$$
"$sealtrail" provision "$name" --image-out "$run/key.hex" --medium flash --entries-per-day 86400 "${layout[@]}"

erased() {
    head -c "$1" /dev/zero | LC_ALL=C tr '\0' '\377'
}

if [[ $board == qemu_cortex_m0 ]]; then
    (cd "$run" && timeout "$seconds" qemu-system-arm -M microbit -display none -monitor none -serial file:frames \
        -kernel "$build/zephyr/zephyr.elf" -device loader,file=key.hex) || (($? == 124))
else
    objcopy -I ihex -O binary "$run/key.hex" "$run/key.bin"
    { erased $((0x104000)) && cat "$run/key.bin" && erased $((0x200000 - 0x108000)); } >"$run/flash.bin"
    "$build/zephyr/zephyr.exe" -flash="$run/flash.bin" -rt -stop_at="$seconds" | tee "$run/console"
    sed -n 's/^frame //p' "$run/console" | tr -d '\r\n' | tr a-f A-F | basenc --decode --base16 >"$run/frames"
fi

[[ -n ${TRANSPORT:-} ]] || "$sealtrail" send "$run/frames"
"$sealtrail" audit "$name" --wait
"$sealtrail" cat "$name"
