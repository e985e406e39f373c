GO            ?= go
GOLANGCI_LINT ?= bin/golangci-lint
TESTFLAGS     ?=

.DEFAULT_GOAL := help
.PHONY: help build run test race lint node-modules

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/depbroker
	CGO_ENABLED=0 $(GO) build -o bin/depbroker ./cmd/depbroker

run: build ## Serve the example platform, with its data in .depbroker
	bin/depbroker serve --example

test: ## Run every test
	$(GO) test $(TESTFLAGS) ./...

race: ## Run every test under the race detector (needs a C compiler)
	$(MAKE) test TESTFLAGS='-race $(TESTFLAGS)'

node-modules: ## Install Clowder's JavaScript library, without which its test skips (needs npm)
	npm ci --prefix test/clowderjs --ignore-scripts --no-audit --no-fund

lint: $(filter bin/%,$(GOLANGCI_LINT)) ## Run gofmt, go vet and golangci-lint
	@files=$$("$$($(GO) env GOROOT)/bin/gofmt" -l .) && test -z "$$files" || { echo "run gofmt -w on:" $$files; exit 1; }
	$(GO) vet ./...
	$(GOLANGCI_LINT) run

# Nobody debugs or profiles this binary, and it builds sooner without that.
bin/golangci-lint: tools/go.mod tools/go.sum
	$(GO) -C tools build -gcflags='all=-l -dwarf=false' -ldflags='-s -w' -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
