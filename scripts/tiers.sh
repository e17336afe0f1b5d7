# shellcheck shell=bash
# What the tiers of tests share: the report, and the queue for the lab. Reads STRICT.

. scripts/machine.sh

export logs=$PWD/bin/tests
mkdir -p "$logs"

# tally reports the events of go test on its input, and fails if a test did.
tally() {
	local strict=false
	if [ "${STRICT:-}" = 1 ]; then strict=true; fi
	go run ./test/tally -strict=$strict
}

# whole NAME COMMAND... keeps the command's events in a log, and then prints them in one piece, unmixed with others.
whole() {
	local log=$logs/$1.json failed=0
	# A shell has its background jobs ignore Ctrl-C, which some tests send.
	env --default-signal=INT,QUIT "${@:2}" >"$log" 2>&1 || failed=1
	flock "$logs" cat "$log"
	return $failed
}

# build_scenarios TAGS links test/e2e once for all its scenarios, and lists them.
build_scenarios() {
	go test -c -vet=off -tags "$1" -o "$logs/e2e.test" ./test/e2e && "$logs/e2e.test" -test.list '^Test'
}

# scenario NAME [VARIABLE=VALUE] runs one test of test/e2e, in a process of its own.
scenario() {
	whole "$1${2:+-${2#*=}}" env -C test/e2e "${@:2}" \
		go tool test2json -t -p test/e2e "$logs/e2e.test" -test.v=test2json -test.run "^$1\$" -test.timeout 120m
}

# two_at_a_time runs the scenarios on its input's lines. More than two clusters would exhaust a small machine.
two_at_a_time() {
	export -f whole scenario
	xargs --no-run-if-empty -L 1 -P 2 bash -c 'scenario "$@"' -
}

# run_scenarios runs those on its input's lines: the longest first, so that both clusters end together, and last those that need all the memory.
run_scenarios() {
	local queue name failed=0
	queue=$(awk 'NR == FNR { cost[$1] = $2; next } { print ($1 in cost ? cost[$1] : 9999), $1 }' test/e2e/testdata/seconds.txt - | sort -rn)
	awk '$1 != "alone" { print $2 }' <<<"$queue" | two_at_a_time || failed=1
	for name in $(awk '$1 == "alone" { print $2 }' <<<"$queue" | xargs); do
		scenario "$name" || failed=1
	done
	return $failed
}
