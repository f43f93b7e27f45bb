GOLANGCI_VERSION := v2.15.0
GORELEASER_VERSION := 2.11.2

# Tools live outside the checkout, so that every clone shares one build of them.
TOOLS ?= $(shell go env GOPATH)/pkg/rebound-tools
GOLANGCI := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
OWN_GORELEASER := $(TOOLS)/goreleaser-$(GORELEASER_VERSION)/bin/goreleaser
export GORELEASER ?= $(or $(shell command -v goreleaser),$(OWN_GORELEASER))
NODE_MODULES := e2e/node_modules/.package-lock.json
PRODUCTS := . $(wildcard contrib/*)
MODULES := $(PRODUCTS) bench e2e
SYSTEMS := linux darwin windows

.PHONY: test lint bench soak fuzz docs site dist dist-files pin chromium redis

# Every module's tests, with the race detector.
test: $(NODE_MODULES) $(GORELEASER) chromium redis
	@set -e; for m in $(MODULES); do echo "== test $$m"; (cd $$m && go test -race ./...); done

lint: $(GOLANGCI) $(NODE_MODULES)
	e2e/node_modules/.bin/biome ci --error-on-warnings .
	e2e/node_modules/.bin/tsc -p e2e
	e2e/node_modules/.bin/tsc -p internal/studio/web
	GOOS=js GOARCH=wasm go vet ./internal/studio/wasm
	GOOS=js GOARCH=wasm $(GOLANGCI) run ./internal/studio/wasm
	@unformatted=$$(gofmt -l $$(git ls-files -co --exclude-standard '*.go')); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	@set -e; for m in $(MODULES); do echo "== lint $$m"; (cd $$m && $(GOLANGCI) run ./...); done
	@set -e; for os in $(SYSTEMS); do echo "== vet for $$os"; export GOOS=$$os; $(GOLANGCI) run ./...; \
		for m in $(PRODUCTS); do (cd $$m && go build ./... && go vet ./...); done; done

# Rebound and its peers, interleaved. Pass flags as in: make bench FLAGS='-only CB -cpu 2'
bench:
	cd bench && go run ./report $(FLAGS)

# A million HTTP calls under faults. make test runs a short form.
soak:
	cd e2e && go test -run '^TestSoak$$' -v -count 1 -timeout 30m . -soak.calls 1000000 -soak.rate 6000 $(FLAGS)

# Every fuzz target in turn, each for FUZZTIME.
FUZZTIME ?= 3m
fuzz:
	@set -e; git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | sed 's/:func / /' | while read file target; do \
		echo "== $$target in $$file"; go test -run xxx -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "./$$(dirname $$file)"; done

# The archives of a release, in dist. It publishes nothing. Off a tag, the version says SNAPSHOT.
dist: $(GORELEASER)
	$(GORELEASER) release --clean $(if $(shell git tag --points-at HEAD 'v*'),--skip=publish,--snapshot)

dist-files:
	rm -rf build && mkdir -p build/completions
	go run ./internal/studio/site build/site
	for shell in bash zsh fish powershell; do go run ./cmd/rebound completion $$shell >build/completions/rebound.$$shell || exit; done

# The studio as a static site.
site:
	rm -rf dist/site
	go run ./internal/studio/site dist/site

# Rewrites the parts of the docs that are made from the code.
docs:
	go test ./docs -update

$(GOLANGCI):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

# conda-forge's build saves compiling it, which takes minutes.
$(OWN_GORELEASER):
	if command -v micromamba >/dev/null; then micromamba create -y -q -p $(dir $(@D)) -c conda-forge goreleaser=$(GORELEASER_VERSION); \
	else GOBIN=$(@D) go install github.com/goreleaser/goreleaser/v2@v$(GORELEASER_VERSION); fi

$(NODE_MODULES): e2e/package-lock.json
	@command -v npm >/dev/null || { echo "the tests need Node.js 20 or later, with npm"; exit 1; }
	cd e2e && npm ci --no-audit --no-fund

# Without these programs their suites are skipped, which in CI is a failure.
APT_INSTALL = [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq --no-install-recommends
HAS_CHROMIUM = [ -n "$$CHROMIUM" ] || { command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null
HAS_REDIS = [ -n "$$REDIS_SERVER" ] || { command -v redis-server || command -v valkey-server; } >/dev/null
chromium:
	@$(HAS_CHROMIUM) || { $(APT_INSTALL) chromium; } || true
	@$(HAS_CHROMIUM) || echo "SKIPPING the studio's browser tests: install Chromium, or set CHROMIUM to its path"
redis:
	@$(HAS_REDIS) || { $(APT_INSTALL) redis-server; } || true
	@$(HAS_REDIS) || echo "SKIPPING the Redis tests: install redis-server or valkey-server, or set REDIS_SERVER to its path"

# Makes each contrib module require the root module as it is at HEAD, since users' builds ignore a replace.
pin:
	@set -e; version=v0.0.0-$$(TZ=UTC git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=%cd-%h); \
		for m in contrib/* bench e2e; do (cd $$m && go mod edit -require github.com/rebound-go/rebound@$$version); done
