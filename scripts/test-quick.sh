#!/usr/bin/env bash
# Runs the tests that need neither root nor the lab, and says how much of playbook/ they cover.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tiers.sh

# make lint vets. The packages that are left out would be linked only to skip.
go list ./... | grep -Ev '/test/(e2e|lab|logins|bench)$' |
	xargs go test -json -short -count=1 -vet=off -coverpkg=./playbook/... -coverprofile "$logs/quick.cover" | tally
go tool cover -func "$logs/quick.cover" | awk 'END { print $NF, "of the statements under playbook/ are covered" }'
