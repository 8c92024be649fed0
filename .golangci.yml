version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    # Imports run one way: cmd → ingest, projector, api → internal → the root. docs/architecture.md has the picture.
    depguard:
      rules:
        root:
          files: ["${base-path}/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/dev/**", "!$test"]
          deny:
            - {pkg: github.com/tasklog-dev/tasklog/ingest, desc: internal packages do not import upward}
            - {pkg: github.com/tasklog-dev/tasklog/projector, desc: internal packages do not import upward}
            - {pkg: github.com/tasklog-dev/tasklog/api, desc: internal packages do not import upward}
        ingest:
          files: ["${base-path}/ingest/**", "!$test"]
          deny:
            - {pkg: github.com/tasklog-dev/tasklog/api, desc: the three parts meet only in the log}
            - {pkg: github.com/tasklog-dev/tasklog/projector, desc: the three parts meet only in the log}
        projector:
          files: ["${base-path}/projector/**", "!$test"]
          deny:
            - {pkg: github.com/tasklog-dev/tasklog/api, desc: the three parts meet only in the log}
            - {pkg: github.com/tasklog-dev/tasklog/ingest, desc: the three parts meet only in the log}
        api:
          files: ["${base-path}/api/**", "!$test"]
          deny:
            - {pkg: github.com/tasklog-dev/tasklog/ingest, desc: the three parts meet only in the log}
            - {pkg: github.com/tasklog-dev/tasklog/projector, desc: the three parts meet only in the log}
        libraries:
          files: ["!${base-path}/cmd/**", "!${base-path}/internal/daemon/**", "!${base-path}/internal/dev/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: a program that uses the Go API need not link a server}
            - {pkg: github.com/tasklog-dev/tasklog/internal/daemon, desc: a program that uses the Go API need not link a server}
        product:
          files: ["!${base-path}/internal/dev/**", "!$test"]
          deny:
            - {pkg: github.com/tasklog-dev/tasklog/internal/dev, desc: it is only for working on tasklog}
        pure:
          files: ["${base-path}/internal/fold/**", "${base-path}/internal/source/**", "${base-path}/projector/fold/**", "!$test"]
          deny:
            - {pkg: os, desc: the same events must always give the same views}
            - {pkg: net, desc: the same events must always give the same views}
            - {pkg: math/rand, desc: the same events must always give the same views}
            - {pkg: crypto/rand, desc: the same events must always give the same views}
            - {pkg: github.com/nats-io, desc: the same events must always give the same views}
        agents:
          files: ["!${base-path}/internal/source/**", "!${base-path}/ingest/internal/follow/opencode/**", "!$test"]
          deny:
            - {pkg: github.com/tasklog-dev/tasklog/internal/source/claude, desc: ask the registry}
            - {pkg: github.com/tasklog-dev/tasklog/internal/source/opencode, desc: ask the registry}
            - {pkg: github.com/tasklog-dev/tasklog/internal/source/lich, desc: ask the registry}
    gocritic:
      disabled-checks: [appendAssign]
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling, common-false-positives]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tasklog-dev/tasklog]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
