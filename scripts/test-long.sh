#!/usr/bin/env bash
# Runs the scenarios that the build tag long adds, or with the argument "faults" the whole fault matrix.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tiers.sh

is_root || die "the lab's tests need root"
need_lab
short=$(build_scenarios '')
if [ "${1:-}" = faults ]; then
	printf 'TestFaults YURTFLEET_FAULTS=%s\n' masters workers | two_at_a_time | tally
else
	need_packages sudo # the examples for CI call it, even as root
	long=$(build_scenarios long | grep -vxF "$short")
	run_scenarios <<<"$long" | tally
fi
