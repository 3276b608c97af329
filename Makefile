# Building and testing need neither tool.
BUF       ?= npx --yes @bufbuild/buf@1.74.0
LINT      ?= go tool -modfile=.ci/tools/lint/go.mod golangci-lint
TESTFLAGS ?=
FUZZTIME  ?= 30s

# The linter caches findings with their paths. Those of another checkout that is gone would not be known as generated code.
LINT_CACHE := $(CURDIR)/.tools/lint-cache

PREFIX    ?= $(HOME)/.local
DIST      ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION   ?= $(shell git describe --tags --always --dirty)

# Every build of the programs has these settings, and so shares compiled packages with the others.
BUILD_ENV   := CGO_ENABLED=0
BUILD_FLAGS := -trimpath

.PHONY: bench build chaos demo dist fuzz install sim test test-agents test-browser test-install test-postgres test-race lint gen check-gen

build: ## Build bin/hub and bin/worker.
	$(BUILD_ENV) go build $(BUILD_FLAGS) -o bin/ ./cmd/...

install: build ## Install hub and worker in PREFIX/bin.
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install bin/hub bin/worker "$(DESTDIR)$(PREFIX)/bin"

dist: ## Write an archive for each of PLATFORMS, and their checksums, to DIST.
	$(BUILD_ENV) BUILD_FLAGS="$(BUILD_FLAGS)" packaging/dist.sh "$(DIST)" "$(VERSION)" $(PLATFORMS)

demo: build ## Run the example plan with a scripted agent, or with AGENT=claude.
	@examples/demo/run.sh "$(CURDIR)/bin/hub" $(AGENT)

# The flags are in the environment for the sake of what the tests build themselves. "make lint" runs vet.
GO_FOR_TESTS = GOFLAGS="$$(go env GOFLAGS) $(BUILD_FLAGS)" go
TEST         = $(GO_FOR_TESTS) test -vet=off -timeout 20m -exec "env 'TMPDIR=$$(.ci/scratch)'" $(TESTFLAGS)

# Without the first line, the end-to-end tests would compile the programs while the other tests compile the same packages.
# With four packages at a time, all others end before those do, even on two cores.
test: ## Run the tests that need only Go and git. SLOW=1 adds the slowest end-to-end tests.
	$(BUILD_ENV) $(GO_FOR_TESTS) build ./cmd/...
	$(BUILD_ENV) $(TEST) -p 4 $(if $(SLOW),,-short) ./...

# The whole suite takes more than twice as long under the race detector, and much of it runs one job at a time.
RACE_PACKAGES := hub/... host web live worker worker/agent worker/check worker/proc
RACE_E2E      := Chaos|Fifty|Parallel|TasksThat|Worker|Link|Dashboard|Cancel|AtOnce|Detached|Backup|NoProgram

test-race: ## Test what runs side by side, under the race detector. Needs a C compiler.
	CGO_ENABLED=1 $(TEST) -race $(addprefix ./internal/,$(RACE_PACKAGES))
	CGO_ENABLED=1 $(TEST) -race -run '$(RACE_E2E)' ./internal/e2e

test-agents: ## Test the real coding agents against a fake model server. Needs npm and Linux.
	.ci/tools/agents/test.sh

test-postgres: ## Test the PostgreSQL store, failover and a few fault schedules. Needs PostgreSQL's server programs.
	go test -timeout 20m $(TESTFLAGS) -tags postgres -run Postgres ./internal/hub/store ./internal/host ./internal/e2e

test-browser: ## Test the dashboard in a browser. Needs Chromium.
	go test -timeout 20m $(TESTFLAGS) -tags browser -run Browser ./internal/e2e

.PHONY: test-gitea
test-gitea: ## Test the way from an issue to a merge against a real Gitea. Needs gitea, on PATH or in FELLOE_TEST_GITEA.
	FELLOE_TEST_GITEA="$${FELLOE_TEST_GITEA:-gitea}" go test -timeout 5m $(TESTFLAGS) -run Gitea ./internal/forge ./internal/e2e

test-install: ## Install the programs from an archive and with "go install", and run a plan with each pair.
	$(BUILD_ENV) BUILD_FLAGS="$(BUILD_FLAGS)" packaging/test.sh

.PHONY: test-kubernetes
test-kubernetes: ## Have a real API server judge the manifests. Needs etcd, kube-apiserver, kubectl, openssl and Python.
	packaging/kubernetes/test.sh

# By default a minute can go on shrinking one input that is merely new.
fuzz: ## Run each fuzz target for FUZZTIME.
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' internal | sort | while IFS=': ' read -r file _ target; do \
		echo "$$target in $${file%/*}"; \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 50x $(TESTFLAGS) || exit; \
	done

sim: ## Simulate 100,000 seeded runs of the engine and dispatch, and 48 of a hub with real git.
	go test -timeout 30m -count=1 -v -run EveryRun ./internal/sim -runs 100000
	go test -count=1 -run AnyRun ./internal/hub -seeds 48

chaos: ## Run 200 seeded fault schedules against the real programs, on bbolt or with STORE=postgres.
	go test -timeout 2h -count=1 -parallel 4 -v $(if $(filter postgres,$(STORE)),-tags postgres -run PostgresChaos,-run Chaos) ./internal/e2e -schedules 200

bench: ## Measure the figures of docs/performance.md. Use an idle machine.
	go test -timeout 1h -tags postgres -run '^$$' -bench . -benchtime 1x ./internal/bench
	go test -p 1 -run '^$$' -bench 'Read|Layering' ./internal/plan/formats ./internal/schedule

lint: ## Lint the API and all Go code.
	$(BUF) lint
	$(BUF) format --diff --exit-code
	go vet -tags agents,browser,postgres ./...
	GOOS=darwin go vet ./cmd/...
	GOLANGCI_LINT_CACHE="$(LINT_CACHE)" $(LINT) run --build-tags agents,browser,postgres ./...

.PHONY: lint-examples
ACTIONLINT ?= go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
lint-examples: ## Check the example workflow for GitHub Actions.
	$(ACTIONLINT) examples/github-actions/*.yml

gen: ## Regenerate gen/ from proto/, and the manual's reference pages from the code.
	$(BUF) format --write
	$(BUF) generate --template proto/buf.gen.yaml --clean
	go test ./internal/manual -run Generated -update

check-gen: ## Fail if gen/ or go.mod is out of date.
	@out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && $(BUF) generate --template proto/buf.gen.yaml --output "$$out" && diff -r gen "$$out/gen"
	go mod tidy -diff
