#!/usr/bin/env bash
# Fails if the module in the working directory needs, however indirectly, one that it must not.
# k8s.io/kubernetes builds only with replace directives, which would end `go install`; OpenYurt needs it.
set -euo pipefail

graph=$(go mod graph)
if grep -E ' (k8s\.io/kubernetes|github\.com/openyurtio/openyurt)(/[^@]*)?@' <<<"$graph" >&2; then
	echo "error: each line above is a module, and a forbidden one that it requires" >&2
	exit 1
fi
