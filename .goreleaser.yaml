version: 2
project_name: swarm

before:
  hooks:
    - packaging/completions dist-completions

builds:
  - main: ./cmd/swarm
    binary: swarm
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{ .Version }}+{{ .ShortCommit }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - action.yml
      - docs/*
      - examples/**/*
      - { src: dist-completions/*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb, rpm]
    maintainer: The swarm authors
    license: MIT
    section: devel
    description: Runs coding threads in parallel git worktrees, and lands only what passes
    overrides:
      deb:
        dependencies: ["git (>= 1:2.38)", bash]
      rpm:
        dependencies: ["git-core >= 2.38", bash]
    contents:
      - { src: dist-completions/swarm.bash, dst: /usr/share/bash-completion/completions/swarm }
      - { src: dist-completions/swarm.fish, dst: /usr/share/fish/vendor_completions.d/swarm.fish }
      - { src: dist-completions/swarm.zsh, dst: /usr/share/zsh/vendor-completions/_swarm, packager: deb }
      - { src: dist-completions/swarm.zsh, dst: /usr/share/zsh/site-functions/_swarm, packager: rpm }
      - { src: packaging/apparmor, dst: /usr/share/swarm/apparmor }
      - { src: LICENSE, dst: /usr/share/doc/swarm/copyright }
      - { src: README.md, dst: /usr/share/doc/swarm/README.md }
      - { src: LICENSE, dst: /usr/share/doc/swarm/LICENSE }
      - { src: CHANGELOG.md, dst: /usr/share/doc/swarm/CHANGELOG.md }
      - { src: CONTRIBUTING.md, dst: /usr/share/doc/swarm/CONTRIBUTING.md }
      - { src: action.yml, dst: /usr/share/doc/swarm/action.yml }
      - { src: examples, dst: /usr/share/doc/swarm/examples, type: tree }
      - { src: docs, dst: /usr/share/doc/swarm/docs, type: tree }
    scripts:
      postinstall: packaging/postinstall
      preremove: packaging/preremove

checksum:
  name_template: checksums.txt

release:
  draft: true
