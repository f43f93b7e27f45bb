version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - gocritic
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    errcheck:
      # Printing to a terminal, and closing what was only read, have no useful error.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - os.RemoveAll
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      context-background: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
