GOLANGCI_VERSION := 2.12.2
GORELEASER_VERSION := 2.11.2
GREMLINS_VERSION := 0.6.0
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5

# Tools live outside the checkout, so that every clone shares one copy of them.
TOOLS ?= $(shell go env GOPATH)/pkg/rebound-tools
GOLANGCI := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/bin/golangci-lint
OWN_GORELEASER := $(TOOLS)/goreleaser-$(GORELEASER_VERSION)/bin/goreleaser
export GORELEASER ?= $(or $(shell command -v goreleaser),$(OWN_GORELEASER))
APIDIFF := $(TOOLS)/apidiff-$(APIDIFF_VERSION)/bin/apidiff
GREMLINS := $(TOOLS)/gremlins-$(GREMLINS_VERSION)/bin/gremlins
NODE_MODULES := e2e/node_modules/.package-lock.json
CONTRIB := $(wildcard contrib/*)

.PHONY: test lint api tools bench gauntlet overload proxy predict soak fuzz mutate docs site dist dist-files pin chromium redis databases

# Compiling is most of the time on a new machine, so all of it is done in two ways only: with the
# race detector, and as a release is. With -trimpath, copies of a package in other folders share one build.
test lint api mutate: export GOFLAGS += -trimpath -gcflags=all=-dwarf=false
# The SQL tests link the system's SQLite where there is one, since compiling their driver's copy is slow.
test lint: export GOFLAGS += $(if $(wildcard /usr/include/sqlite3.h),-tags=libsqlite3)

# These run long on one goroutine at a time, so the race detector would only make them ten times slower.
LONG := TestAFloodOfKeysStays|TestTheRetryStorm|TestContentionMatches|TestAHugeBody|TestVerdicts|TestAfterAStall|TestNoiseIsNot|TestASlightHarm|TestSavedScenarios|TestABreakerCostsNoCallAmong|TestAQueueInFrontOfDeadlines|TestAnAutomaticBulkheadKeeps|TestTuning|TestTheTunedLine|TestCallsTakeAsLong

# Every module's tests, with the race detector. What they build in turn needs no cgo. lint runs vet.
test: $(NODE_MODULES) $(GORELEASER) chromium redis databases
	@set -e; for m in . examples/extending $(CONTRIB) bench e2e; do echo "== test $$m"; \
		go -C $$m test -race -vet=off -timeout 12m -exec 'env CGO_ENABLED=0' -skip '$(LONG)' ./...; done
	CGO_ENABLED=0 go test -vet=off -run '$(LONG)' . ./internal/builtin ./ratelimit ./internal/command/sim ./internal/command/tune ./reboundhttp

# Only the root module has code that differs between systems.
lint: $(GOLANGCI) $(APIDIFF) $(NODE_MODULES)
	@set -e; for m in e2e bench examples/extending $(CONTRIB); do echo "== lint $$m"; (cd $$m && GOFLAGS="$$GOFLAGS -race" $(GOLANGCI) run ./...); done
	@set -e; for m in $(CONTRIB); do echo "== vet $$m"; go -C $$m vet -race ./...; done
	@set -e; for os in linux darwin windows; do echo "== lint and vet for $$os"; export GOOS=$$os CGO_ENABLED=0; \
		go build ./...; go vet ./...; $(GOLANGCI) run ./...; done
	GOFLAGS="$$GOFLAGS -race" api/compare $(APIDIFF)
	GOOS=js GOARCH=wasm go vet ./internal/command/studio/wasm
	GOOS=js GOARCH=wasm $(GOLANGCI) run ./internal/command/studio/wasm
	@unformatted=$$(find . -name node_modules -prune -o -name '*.go' -exec gofmt -l {} +); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	e2e/node_modules/.bin/biome ci --error-on-warnings .
	e2e/node_modules/.bin/tsc -p e2e
	e2e/node_modules/.bin/tsc -p internal/command/studio/web
	e2e/node_modules/.bin/tsc -p reboundadmin

# Rewrites the record of the public API.
api: $(APIDIFF)
	api/compare $(APIDIFF) --write

# Rebound and its peers, interleaved. Pass flags as in: make bench FLAGS='-only CB -cpu 2'
bench:
	go -C bench run ./report $(FLAGS)

# Ordinary situations under each recommended policy, beside no policy and the peers. make test runs a short form.
gauntlet:
	cd bench/gauntlet && go test -timeout 30m -gauntlet.full $(FLAGS)

# BULKHEAD(auto) and its peers on a model of a busy service, and then on real sockets. make test runs a short form.
overload:
	cd bench/overload && GOMAXPROCS=1 GOGC=400 go test -timeout 30m -run TestTable -overload.full $(FLAGS)
	go run ./examples/overload -work 1ms
	go run ./examples/overload -work 20ms

# rebound proxy beside Caddy, nginx and Traefik, on Linux. They and wrk come from the PATH, or else from conda-forge.
PROXY_PEERS := caddy nginx traefik wrk
proxy:
	@set -e; for peer in $(PROXY_PEERS); do PATH="$$PATH:$(TOOLS)/$$peer/bin"; \
		command -v $$peer >/dev/null || micromamba create -y -q -p $(TOOLS)/$$peer -c conda-forge $$peer || \
			{ echo "make proxy needs $$peer on the PATH, or micromamba to install it"; exit 1; }; \
	done; go -C bench run ./proxy $(FLAGS)

# The simulator beside real sockets, in real time, so it needs a quiet machine. make test runs one situation in virtual time.
predict:
	cd bench/predict && go test -v -count 1 -timeout 10m -predict.full $(FLAGS)

# HTTP calls under faults: to one server, to several endpoints, and through rebound proxy. make test runs a short form.
soak:
	go -C e2e test -run '^TestSoak' -v -count 1 -timeout 60m . -soak.calls 400000 -soak.rate 6000 $(FLAGS)

# Every fuzz target of every module in turn, each for FUZZTIME. Choose some by name or path, as in: make fuzz ONLY=contrib/
FUZZTIME ?= 2m
fuzz:
	@set -e; git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | sed 's/:func / /' | grep -E '$(ONLY)' | while read file target; do \
		echo "== $$target in $$file"; go -C "$$(dirname $$file)" test -run xxx -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $(FLAGS) .; done

# Mutation tests of the commit at HEAD. Choose some, as in: make mutate PACKAGES=internal/engine FILES='retry.go hedge.go'
PACKAGES ?= backoff breaker ratelimit adaptive internal/engine
mutate: $(GREMLINS)
	@set -e; for package in $(PACKAGES); do echo "== mutate $$package"; e2e/mutate/run $(GREMLINS) $$package $(FILES); done

# Rewrites the parts of the docs that are made from the code.
docs:
	go test ./docs -update

# The studio as a static site.
site:
	rm -rf dist/site
	go run ./internal/command/studio/site dist/site

# The archives of a release, in dist. It publishes nothing. Off a tag, the version says SNAPSHOT.
dist: $(GORELEASER)
	$(GORELEASER) release --clean $(if $(shell git tag --points-at HEAD 'v*'),--skip=publish,--snapshot)

dist-files:
	rm -rf build && mkdir -p build/completions
	go run ./internal/command/studio/site build/site
	for shell in bash zsh fish powershell; do go run ./cmd/rebound completion $$shell >build/completions/rebound.$$shell || exit; done

# Makes each contrib module require the root module as it is at HEAD, since users' builds ignore a replace.
pin:
	@set -e; version=v0.0.0-$$(TZ=UTC git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=%cd-%h); \
		for m in $(CONTRIB) bench e2e; do go -C $$m mod edit -require github.com/rebound-go/rebound@$$version; done

tools: $(GOLANGCI) $(APIDIFF) $(GORELEASER) $(NODE_MODULES)

# Takes a program, its version and its package. conda-forge's build saves minutes of compiling.
INSTALL = { command -v micromamba >/dev/null && micromamba create -y -q -p $(dir $(@D)) -c conda-forge $(1)=$(2); } || GOBIN=$(@D) go install $(3)@v$(2)
$(GOLANGCI):
	$(call INSTALL,golangci-lint,$(GOLANGCI_VERSION),github.com/golangci/golangci-lint/v2/cmd/golangci-lint)
$(OWN_GORELEASER):
	$(call INSTALL,goreleaser,$(GORELEASER_VERSION),github.com/goreleaser/goreleaser/v2)

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(GREMLINS):
	GOBIN=$(@D) go install github.com/go-gremlins/gremlins/cmd/gremlins@v$(GREMLINS_VERSION)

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
databases:
	@e2e/sql/install || echo "PostgreSQL or MariaDB could not be installed"
