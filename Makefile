GO            ?= go
GOLANGCI_LINT ?= bin/golangci-lint
TESTFLAGS     ?=
MICROMAMBA    ?= micromamba

.DEFAULT_GOAL := help
.PHONY: help build run test race e2e lint node-modules programs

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

e2e: programs ## Run the chart and the broker against real Kubernetes API servers
	PATH="$(CURDIR)/.programs/bin:$$PATH" $(GO) test -tags e2e $(TESTFLAGS) ./test/e2e/...

programs: .programs/bin/kube-apiserver-1.21 ## Install what e2e runs, in .programs (needs micromamba)

# The link comes last, so that an install which was cut short is done again.
.programs/bin/kube-apiserver-1.21:
	rm -rf .programs
	$(MICROMAMBA) create -qy -p "$(CURDIR)/.programs" -c conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4 etcd prometheus
	$(MICROMAMBA) create -qy -p "$(CURDIR)/.programs/1.21" -c conda-forge kubernetes-server=1.21.2
	ln -s ../1.21/bin/kube-apiserver $@

node-modules: ## Install Clowder's JavaScript library, without which its test skips (needs npm)
	npm ci --prefix test/clowderjs --ignore-scripts --no-audit --no-fund

lint: $(filter bin/%,$(GOLANGCI_LINT)) ## Run gofmt, go vet and golangci-lint
	@files=$$("$$($(GO) env GOROOT)/bin/gofmt" -l .) && test -z "$$files" || { echo "run gofmt -w on:" $$files; exit 1; }
	$(GO) vet -tags e2e ./...
	$(GOLANGCI_LINT) run

# Nobody debugs or profiles this binary, and it builds sooner without that.
bin/golangci-lint: tools/go.mod tools/go.sum
	$(GO) -C tools build -gcflags='all=-l -dwarf=false' -ldflags='-s -w' -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
