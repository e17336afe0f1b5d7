# docs/testing.md describes these targets. The work is in scripts/.

# Static binaries, and one build cache for everything but the race detector.
export CGO_ENABLED := 0

.PHONY: build dist image lint vulncheck test-quick test test-long test-faults test-vm test-firewalls bench demo demo-down

build:
	go build -o bin/ ./cmd/...

# Archives, packages and checksums in dist/. TARGETS='linux/amd64' chooses some.
dist:
	@TARGETS='$(TARGETS)' scripts/dist.sh

# The operator's image, for IMAGE and ARCH, as an archive that ctr, crane and docker load.
IMAGE ?= localhost/yurtfleet:dev
ARCH ?= amd64
image:
	GOOS=linux GOARCH=$(ARCH) go build -ldflags '-s -w' -o bin/linux-$(ARCH)/ ./cmd/yurtfleet
	go run ./scripts/image -binary bin/linux-$(ARCH)/yurtfleet -arch $(ARCH) -name '$(IMAGE)'

lint:
	@scripts/lint.sh

# Asks Go's vulnerability database, so it needs the internet.
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./...

# Needs no root and no lab, and installs nothing.
test-quick:
	@scripts/test-quick.sh

# Adds the slow tests and the lab's short scenarios.
# RACE=1 adds the race detector; STRICT=1 makes a skipped test a failure.
test:
	@RACE='$(RACE)' STRICT='$(STRICT)' scripts/test.sh

# The scenarios with the build tag long, for which CI has no time.
test-long:
	@STRICT='$(STRICT)' scripts/test-long.sh

# The whole fault matrix, of which make test runs a sample.
test-faults:
	@STRICT='$(STRICT)' scripts/test-long.sh faults

# Nodes with Debian's own kernel, under emulation: too slow for CI.
test-vm:
	@scripts/test-vm.sh

# Installs ufw and firewalld on a lab host, which is too slow for every run.
test-firewalls:
	go test ./test/e2e -tags firewalls -run TestOpenPorts -count 1 -v -timeout 20m

# Timed, and so not a part of the tests. BENCH=PATTERN chooses some; ROUNDS=N is 3 by default.
bench: build
	@BENCH='$(BENCH)' ROUNDS='$(ROUNDS)' scripts/bench.sh

demo: build
	@scripts/demo.sh up

demo-down:
	go build -o bin/ ./cmd/yurtfleet-lab
	@scripts/demo.sh down
