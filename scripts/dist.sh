#!/usr/bin/env bash
# Writes the archives, the packages and their checksums to dist/. One commit and one Go give the same bytes. Reads TARGETS.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/machine.sh

read -ra targets <<<"${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH CGO_ENABLED=0 TZ=UTC LC_ALL=C
umask 022
root=$PWD
dist=$root/dist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() { go build -trimpath -buildvcs=true -ldflags '-s -w' -o "$@"; }

# notices are the licences of what is linked in, on any of the targets.
notices() {
	local os module folder
	for os in linux darwin windows; do
		GOOS=$os go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/yurtfleet
	done | sort -u | cat - <(echo "Go $(go env GOROOT)") | while read -r module folder; do
		printf '\n=== %s\n\n' "$module"
		find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -print0 | sort -z | xargs -0r cat
	done
}

# gather_extras has this machine's own build write what is the same for every target.
gather_extras() {
	local shell
	build "$work/yurtfleet" ./cmd/yurtfleet
	read -r _ version _ < <("$work/yurtfleet" version)
	[[ $version == v* ]] || die "Go found no version: build in a git clone"
	version=${version#v}
	mkdir -p "$work/extras/completions"
	for shell in bash zsh fish powershell; do
		"$work/yurtfleet" completion $shell >"$work/extras/completions/yurtfleet.${shell/powershell/ps1}"
	done
	"$work/yurtfleet" man "$work/extras/man"
	gzip -9n "$work"/extras/man/*
	notices >"$work/extras/NOTICES"
	git ls-files -z LICENSE README.md CHANGELOG.md docs examples | xargs -0 cp --parents --no-preserve=mode -t "$work/extras"
}

# pack OS ARCH
pack() {
	local name=yurtfleet_${version}_$1_$2 programs=(./cmd/yurtfleet) format
	[ "$1/$2" != linux/amd64 ] || programs+=(./cmd/yurtfleet-lab)
	echo "Building $name" >&2
	cp -r "$work/extras" "$work/$name"
	GOOS=$1 GOARCH=$2 build "$work/$name/" "${programs[@]}"
	find "$work/$name" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	if [ "$1" = windows ]; then
		need_packages zip
		(cd "$work" && find "$name" | sort | zip -qX "$dist/$name.zip" -@)
	else
		tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --format=ustar -c "$name" | gzip -n >"$dist/$name.tar.gz"
	fi
	[ "$1" = linux ] || return 0
	for format in deb rpm; do
		(cd "$work/$name" && VERSION=$version ARCH=$2 nfpm package --config "$root/scripts/nfpm.yaml" --packager $format --target "$dist/$name.$format" >/dev/null)
	done
}

need_go_tool github.com/goreleaser/nfpm/v2/cmd/nfpm 2.46.3
rm -rf "$dist"
mkdir "$dist"
gather_extras
for target in "${targets[@]}"; do pack "${target%/*}" "${target#*/}"; done
cd "$dist"
sha256sum -- yurtfleet_* | tee SHA256SUMS
