#!/usr/bin/env bash
# Runs the benchmarks whose names match BENCH, each ROUNDS times; see the Makefile.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/machine.sh

need_packages openssh-server openssh-client pssh ansible-core
if is_root; then need_lab; fi
YURTFLEET_BENCH_ROUNDS=${ROUNDS:-3} go test -p 1 ./playbook/internal/schedule ./internal/redact ./transport ./test/bench ./test/e2e -run '^$' -bench "${BENCH:-.}" -benchtime 1x -v -timeout 5h
