LINT_VERSION := 2.12.2

# conda-forge's build of golangci-lint calls its version "(devel)".
ifneq ($(filter $(LINT_VERSION) (devel),$(shell golangci-lint version --short 2>/dev/null)),)
LINT := golangci-lint
else
LINT := bin/golangci-lint-$(LINT_VERSION)
LINT_INSTALL := $(LINT)
endif

.PHONY: help build test lint check

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-6s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/roskva and bin/dnsctl
	go build -o bin/ ./cmd/roskva ./cmd/dnsctl

test: ## Run every test; needs only Go and PostgreSQL
	go test -count=1 -timeout 9m ./...

lint: $(LINT_INSTALL) ## Check style, the import rules, the macOS build and go.mod
	$(LINT) run ./...
	GOOS=darwin go vet ./...
	go mod tidy -diff

# The tests in cmd/ and e2e/ run the programs as processes, which the race detector does not see into.
check: lint ## Lint, then run the packages' tests under the race detector
	go test -race -count=1 -timeout 9m $$(go list ./... | grep -Ev '^github.com/roskva/roskva/(cmd|e2e)(/|$$)')

bin/golangci-lint-$(LINT_VERSION):
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	mv bin/golangci-lint $@
