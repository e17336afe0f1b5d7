# The .deb and the .rpm. dist.sh runs nfpm in a target's unpacked archive.
name: yurtfleet
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: The yurtfleet authors
description: Build OpenYurt clusters over SSH, and take them apart
homepage: https://github.com/yurtfleet/yurtfleet
license: Apache-2.0
rpm: {buildhost: localhost}
contents:
  - {src: ./yurtfleet*, dst: /usr/bin/}
  - {src: ./man/*, dst: /usr/share/man/man1/}
  - {src: completions/yurtfleet.bash, dst: /usr/share/bash-completion/completions/yurtfleet}
  - {src: completions/yurtfleet.fish, dst: /usr/share/fish/vendor_completions.d/yurtfleet.fish}
  - {src: completions/yurtfleet.zsh, dst: /usr/share/zsh/vendor-completions/_yurtfleet, packager: deb}
  - {src: completions/yurtfleet.zsh, dst: /usr/share/zsh/site-functions/_yurtfleet, packager: rpm}
  - {dst: /usr/share/doc/yurtfleet, type: dir}
  - {src: LICENSE, dst: /usr/share/doc/yurtfleet/}
  - {src: NOTICES, dst: /usr/share/doc/yurtfleet/}
  - {src: README.md, dst: /usr/share/doc/yurtfleet/}
  - {src: CHANGELOG.md, dst: /usr/share/doc/yurtfleet/}
  - {src: docs, dst: /usr/share/doc/yurtfleet/docs, type: tree}
  - {src: examples, dst: /usr/share/doc/yurtfleet/examples, type: tree}
