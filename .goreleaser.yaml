# `goreleaser release --snapshot --clean` builds everything into dist/, and publishes nothing.
version: 2

before:
  hooks:
    - mkdir -p completions
    - sh -c 'for shell in bash zsh fish; do go run ./cmd/tasklog completion "$shell" >"completions/tasklog.$shell" || exit; done'

builds:
  - main: ./cmd/tasklog
    binary: tasklog
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    # A snapshot has no version of its own, so it names its commit.
    ldflags: ["-s -w {{ if not .IsSnapshot }}-X main.releaseVersion={{ .Version }}{{ end }}"]
    # A command replaces the daemon of an older binary, and tells which that is by this time.
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files: [README.md, CHANGELOG.md, docs, "deploy/*", examples/release-workflow.jsonl, "completions/*"]

nfpms:
  - package_name: tasklog
    formats: [deb]
    maintainer: The tasklog maintainers
    description: A log of what coding agents run in the background
    section: devel
    suggests: [libnotify-bin]
    contents:
      - {src: completions/tasklog.bash, dst: /usr/share/bash-completion/completions/tasklog}
      - {src: completions/tasklog.zsh, dst: /usr/share/zsh/vendor-completions/_tasklog}
      - {src: completions/tasklog.fish, dst: /usr/share/fish/vendor_completions.d/tasklog.fish}
      - {src: README.md, dst: /usr/share/doc/tasklog/README.md}
      - {src: CHANGELOG.md, dst: /usr/share/doc/tasklog/CHANGELOG.md}
      - {src: docs, dst: /usr/share/doc/tasklog/docs, type: tree}
      # Some systems leave out /usr/share/doc, so what commands read is not there.
      - {src: deploy, dst: /usr/share/tasklog/deploy, type: tree}
      - {src: examples/release-workflow.jsonl, dst: /usr/share/tasklog/examples/release-workflow.jsonl}

checksum:
  name_template: checksums.txt

# CHANGELOG.md is written for users, and takes the place of a list of commits.
changelog:
  disable: true
