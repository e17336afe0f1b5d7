#!/usr/bin/env bash
# Runs all packages' tests beside the lab's short scenarios. Reads RACE and STRICT; see the Makefile.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tiers.sh

packages=(openssh-server openssh-client sudo zsh fish tcsh busybox dropbear-bin opendoas netcat-openbsd iptables nftables)
race=false cgo=0
if [ "${RACE:-}" = 1 ]; then
	packages+=(gcc libc6-dev)
	race=true cgo=1
	export YURTFLEET_RACE=1
fi

if can_be_root_unasked; then
	need_packages "${packages[@]}"
else
	echo "Without root or passwordless sudo, nothing is installed." >&2
fi
if is_root; then
	need_lab
else
	echo "Tests that need root will be skipped. To run them too: sudo env \"PATH=\$PATH\" make test" >&2
fi

# These packages test shell scripts and built programs, in which the race detector sees nothing.
no_race='/(templates|test/logins|test/tally|test/bench)$'
others=$(go list ./... | grep -Ev '/test/(e2e|lab)$')
mapfile -t plain < <(grep -E "$no_race" <<<"$others")
mapfile -t raced < <(grep -Ev "$no_race" <<<"$others")
scenarios=$(build_scenarios '')

without_lab() {
	local failed=0
	whole raced env CGO_ENABLED=$cgo go test -json -count=1 -timeout 30m -race=$race "${raced[@]}" || failed=1
	whole plain go test -json -count=1 -timeout 30m "${plain[@]}" || failed=1
	return $failed
}

everything() {
	local failed=0
	# First and alone, as it fills the lab's cache, and boots labs of its own.
	whole lab go test -json -count=1 -timeout 60m ./test/lab || failed=1
	without_lab &
	run_scenarios <<<"$scenarios" || failed=1
	wait $! || failed=1
	return $failed
}

everything | tally
