version: 2
project_name: rebound

before:
  hooks:
    - make dist-files

builds:
  - &build
    id: linux-amd64
    main: ./cmd/rebound
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/rebound-go/rebound/internal/command/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64]
  # The test of the release leaves these out, since each compiles the standard library again.
  - <<: *build
    id: others
    targets: [linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    skip: '{{ isEnvSet "LINUX_AMD64_ONLY" }}'

archives:
  - id: command
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - docs/*.md
      - docs/*.png
      - {src: "build/completions/*", dst: completions}
  - id: studio
    meta: true
    formats: [tar.gz]
    name_template: "rebound-studio_{{ .Version }}"
    files:
      - LICENSE
      - {src: "build/site/*", dst: .}

checksum:
  name_template: checksums.txt

changelog:
  disable: true
