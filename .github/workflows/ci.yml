name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages, and Ubuntu's chromium is only a snap.
    container: golang:1.26-trixie
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the contrib modules require an earlier commit of the root
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
