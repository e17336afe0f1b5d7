version: "2"

run:
  build-tags: [vm, firewalls, long]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoglobals
    - gocritic
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down only; docs/architecture.md draws the layers.
    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: k8s.io/kubernetes, desc: drive the kubeadm binary instead}
            - {pkg: github.com/openyurtio, desc: it needs k8s.io/kubernetes; use the dynamic client}
        product:
          files: ["$all", "!$test", "!**/test/**", "!**/cmd/yurtfleet-lab/**"]
          deny:
            - {pkg: github.com/yurtfleet/yurtfleet/test, desc: the product knows nothing of the lab}
        foundations:
          files: ["**/inventory/*.go", "**/transport/*.go", "**/templates/*.go", "**/playbook/*.go", "**/internal/kube/*.go", "**/internal/artifact/*.go", "**/internal/archive/*.go", "!$test"]
          allow: [github.com/yurtfleet/yurtfleet/internal/clock, github.com/yurtfleet/yurtfleet/internal/hint, github.com/yurtfleet/yurtfleet/internal/inventory/schema, github.com/yurtfleet/yurtfleet/internal/shell, github.com/yurtfleet/yurtfleet/internal/textfile]
          list-mode: lax
          deny:
            - {pkg: github.com/yurtfleet/yurtfleet, desc: the lowest layers stand alone}
        inventory-tools:
          files: ["**/internal/inventory/**", "!$test"]
          allow: [github.com/yurtfleet/yurtfleet/inventory, github.com/yurtfleet/yurtfleet/internal/inventory, github.com/yurtfleet/yurtfleet/internal/hint, github.com/yurtfleet/yurtfleet/internal/textfile]
          list-mode: lax
          deny:
            - {pkg: github.com/yurtfleet/yurtfleet, desc: "the schema, the writer and the importer deal only with an inventory's text"}
        no-kubernetes:
          files: ["**/transport/*.go", "**/playbook/*.go", "**/playbook/internal/schedule/*.go"]
          deny:
            - {pkg: k8s.io, desc: "the transport, the engine and the scheduler know nothing of Kubernetes"}
        targets:
          files: ["**/playbook/internal/node/*.go", "**/playbook/internal/cluster/*.go"]
          deny:
            - {pkg: github.com/yurtfleet/yurtfleet/playbook/internal/steps, desc: "steps act on targets, not the reverse"}
        pure:
          files: ["**/playbook/internal/{facts,resource,firewall,overlay,claimed}/**"]
          deny:
            - {pkg: github.com/yurtfleet/yurtfleet/playbook/internal/node, desc: facts and resources need no session}
            - {pkg: github.com/yurtfleet/yurtfleet/playbook/internal/cluster, desc: facts and resources need no cluster}
        decisions:
          files: ["**/playbook/internal/decide/*.go", "**/playbook/internal/fleet/*.go", "!$test"]
          deny:
            - {pkg: github.com/yurtfleet/yurtfleet/playbook/internal/gather, desc: a decision does no I/O}
            - {pkg: github.com/yurtfleet/yurtfleet/playbook/internal/execute, desc: a decision does no I/O}
        steps:
          files: ["**/playbook/internal/**"]
          deny:
            - {pkg: github.com/yurtfleet/yurtfleet/playbook/plays, desc: "plays list steps, not the reverse"}
        plays:
          files: ["**/playbook/**"]
          deny:
            - {pkg: github.com/spf13/cobra, desc: flags belong in cmd}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
