GO            ?= go
GOLANGCI_LINT ?= bin/golangci-lint
TESTFLAGS     ?=
BENCHFLAGS    ?=
FUZZTIME      ?= 10m
MICROMAMBA    ?= micromamba
HELM          ?= $(firstword $(wildcard .programs/bin/helm) helm)
VERSION       ?= $(shell git describe --tags --dirty 2>/dev/null || git describe --always --dirty | sed 's/^/v0.0.0-g/')
TARGETS       ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
SHA256SUM     ?= $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)
IMAGE_ARCH    ?= $(shell $(GO) env GOARCH)
CA_BUNDLE     ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))

.DEFAULT_GOAL := help
.PHONY: help build image dist generate run test race e2e pods isolation envoy durability bench promise lint node-modules programs

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/depbroker
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/depbroker ./cmd/depbroker

# $(call write-image,BINARY,GOARCH,TAG,ARCHIVE)
write-image = CGO_ENABLED=0 $(GO) -C tools/image run -race=false . -ca-certificates "$(abspath $(CA_BUNDLE))" \
	-binary "../../$(1)" -arch "$(2)" -tag "depbroker:$(3)" -o "../../$(4)"

# On Linux this shares what make build compiles. GOFLAGS may hold -race, which needs cgo.
image: ## Write the image to bin/depbroker-image.tar, with no Docker (takes IMAGE_ARCH and CA_BUNDLE)
	CGO_ENABLED=0 GOOS=linux GOARCH=$(IMAGE_ARCH) $(GO) build -race=false -trimpath -ldflags='-s -w' -o bin/image/depbroker ./cmd/depbroker
	$(call write-image,bin/image/depbroker,$(IMAGE_ARCH),$$(sed -n 's/^appVersion: *//p' charts/depbroker/Chart.yaml),bin/depbroker-image.tar)

# A version must suit Helm, which wants SemVer, and an image's tag and a label, which allow no +.
# COPYFILE_DISABLE keeps the tar of macOS from adding ._ files.
dist: ## Build a release in dist: archives, the chart, an image for each Linux target, checksums (takes VERSION and TARGETS; needs helm)
	@echo "$(VERSION)" | grep -Eqx 'v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]*[0-9A-Za-z])?' || \
		{ echo "VERSION is \"$(VERSION)\"; tag this commit, or pass one such as VERSION=v1.2.3 or VERSION=v1.2.3-rc.1"; exit 1; }
	@command -v "$(HELM)" >/dev/null || { echo "make dist needs helm; put it on PATH, or run make programs"; exit 1; }
	rm -rf dist
	"$(HELM)" package charts/depbroker --version $(VERSION:v%=%) --app-version $(VERSION:v%=%) --destination dist
	@set -e; version="$(VERSION)"; for target in $(TARGETS); do \
		os=$${target%/*}; arch=$${target#*/}; name=depbroker_$${version#v}_$${os}_$$arch; \
		echo "$$name"; mkdir -p "dist/$$name"; cp LICENSE README.md "dist/$$name"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch $(GO) build -trimpath -ldflags="-s -w -X main.version=$$version" -o "dist/$$name/" ./cmd/depbroker; \
		if [ $$os = linux ]; then $(call write-image,dist/$$name/depbroker,$$arch,$${version#v},dist/$${name}_image.tar); fi; \
		case $$os in \
		windows) $(GO) -C tools run ./zipfolder "../dist/$$name" ;; \
		*) COPYFILE_DISABLE=1 tar -czf "dist/$$name.tar.gz" -C dist "$$name" ;; \
		esac; \
		rm -r "dist/$$name"; \
	done
	cd dist && $(SHA256SUM) depbroker* >checksums.txt

generate: ## Write the CRDs, the editor schemas, docs/commands.md and docs/values.md anew
	$(GO) generate ./internal/api/... ./schemas/...
	$(GO) test ./cmd/depbroker -count=1 -run 'PageIsCurrent$$' -update

run: build ## Serve the example platform, with its data in .depbroker
	bin/depbroker serve --example

test: ## Run every test
	$(GO) test $(TESTFLAGS) ./...

race: ## Run every test under the race detector (needs a C compiler)
	$(MAKE) test TESTFLAGS='-race $(TESTFLAGS)'

e2e: programs bin/service-catalog ## Run the chart and the broker against real Kubernetes API servers (the alerts need promtool)
	PATH="$(CURDIR)/.programs/bin:$$PATH" $(GO) test -tags e2e -timeout 20m $(TESTFLAGS) ./test/e2e/...

# A node mostly waits, so more of them run at once than there are cores.
pods: image programs .programs/bin/coredns .programs/bin/traefik node-modules ## Run the image, the chart and the docs' examples in real pods (needs root on Linux)
	PATH="$(CURDIR)/.programs/bin:$$PATH" $(GO) test -tags pods -parallel 3 -timeout 20m $(TESTFLAGS) ./test/pods/...

isolation: image programs .programs/bin/coredns bin/kube-router ## Try NetworkPolicies in real pods, with a firewall that enforces them (as pods, and needs ipset)
	PATH="$(CURDIR)/.programs/bin:$$PATH" $(GO) test -tags pods,isolation -timeout 15m -run '^TestIsolation$$' $(TESTFLAGS) ./test/pods

envoy: programs bin/egctl ## Give what we render to Envoy Gateway's own translator, and check its xDS
	PATH="$(CURDIR)/.programs/bin:$$PATH" $(GO) -C test/envoy test -tags envoy -count=1 $(TESTFLAGS) .

# The full form measures processor time, which other tests on the same cores stretch.
durability: ## Try crashes, replicas and limits, then fuzz for 4 x FUZZTIME (TESTFLAGS=-short for CI's form)
	$(GO) test -tags durability -timeout 90m $(if $(filter -short,$(TESTFLAGS)),,-p 1) $(TESTFLAGS) ./test/durability/...
ifeq ($(filter -short,$(TESTFLAGS)),)
	$(GO) test -run '^$$' -fuzz '^FuzzRead$$' -fuzztime $(FUZZTIME) ./internal/manifest
	$(GO) test -run '^$$' -fuzz '^FuzzTemplate$$' -fuzztime $(FUZZTIME) ./internal/manifest
	$(GO) test -run '^$$' -fuzz '^FuzzImport$$' -fuzztime $(FUZZTIME) ./internal/source
	$(GO) test -run '^$$' -fuzz '^FuzzRequest$$' -fuzztime $(FUZZTIME) ./broker
endif

bench: export PATH := $(CURDIR)/.programs/bin:$(PATH)
bench: build bin/service-catalog bin/external-secrets image programs .programs/bin/coredns .programs/bin/traefik ## Measure the broker beside its peers, in about half an hour (BENCHFLAGS=-h for choices)
	$(GO) -C test/bench run . -plot ../../bin/performance.svg $(BENCHFLAGS)
	$(GO) -C test/bench test -run '^$$' -bench . -benchtime 1x -v .
	$(GO) test -tags e2e -run '^$$' -bench 'FanOut|Beside|Outputs|Moves|Dependencies' -benchtime 1x -timeout 1h -v ./test/e2e
	$(GO) test -tags e2e -run '^$$' -bench 'Refresh|EditAmongApps' -benchtime 3x -timeout 1h -v ./test/e2e
	$(GO) test -tags e2e -count 1 -run ApplyTo200Secrets -v ./test/e2e/servicecatalog
	$(GO) test -tags pods -run '^$$' -bench . -benchtime 1x -v ./test/pods

promise: ## Add today's Go names, flags, ids and metrics to those that must stay
	$(GO) test ./test -count=1 -run '^TestPromisedNamesStay$$' -promise

programs: .programs/bin/kube-apiserver-1.21 ## Install what e2e runs, in .programs (needs micromamba)

# The link comes last, so that an install which was cut short is done again.
.programs/bin/kube-apiserver-1.21:
	rm -rf .programs
	$(MICROMAMBA) create -qy -p "$(CURDIR)/.programs" -c conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4 etcd
	$(MICROMAMBA) create -qy -p "$(CURDIR)/.programs/1.21" -c conda-forge kubernetes-server=1.21.2
	ln -s ../1.21/bin/kube-apiserver $@

.programs/bin/coredns: | .programs/bin/kube-apiserver-1.21
	rm -rf .programs/dns
	$(MICROMAMBA) create -qy -p "$(CURDIR)/.programs/dns" -c conda-forge 'coredns>=1.8.4'
	ln -s ../dns/bin/coredns $@

.programs/bin/traefik: | .programs/bin/kube-apiserver-1.21
	rm -rf .programs/gateway
	$(MICROMAMBA) create -qy -p "$(CURDIR)/.programs/gateway" -c conda-forge traefik=3.7.1
	ln -s ../gateway/bin/traefik $@

node-modules: test/clowderjs/node_modules/.package-lock.json ## Install Clowder's JavaScript library, without which its tests skip (needs npm)

test/clowderjs/node_modules/.package-lock.json: test/clowderjs/package-lock.json
	npm ci --prefix test/clowderjs --ignore-scripts --no-audit --no-fund

lint: $(filter bin/%,$(GOLANGCI_LINT)) ## Run gofmt, go vet and golangci-lint
	@files=$$("$$($(GO) env GOROOT)/bin/gofmt" -l .) && test -z "$$files" || { echo "run gofmt -w on:" $$files; exit 1; }
	$(GO) vet -tags e2e,durability,pods,isolation ./...
	$(GOLANGCI_LINT) run
	for module in test/bench test/envoy tools/image; do \
		(cd $$module && $(GO) vet -tags envoy . && $(if $(filter bin/%,$(GOLANGCI_LINT)),../../)$(GOLANGCI_LINT) run) || exit; \
	done

# CI takes the same version from conda-forge, so pin one that is there.
# Nobody debugs or profiles this binary, and it builds sooner without that.
bin/golangci-lint: tools/go.mod tools/go.sum
	$(GO) -C tools build -gcflags='all=-l -dwarf=false' -ldflags='-s -w' -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

# Unoptimised code builds sooner.
bin/service-catalog: tools/servicecatalog/go.mod tools/servicecatalog/go.sum
	CGO_ENABLED=0 GOFLAGS=-buildvcs=false $(GO) -C tools/servicecatalog build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' \
		-o ../../$@ github.com/kubernetes-sigs/service-catalog/cmd/service-catalog

bin/kube-router: tools/kuberouter/go.mod tools/kuberouter/go.sum
	CGO_ENABLED=0 GOFLAGS=-buildvcs=false $(GO) -C tools/kuberouter build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' \
		-o ../../$@ github.com/cloudnativelabs/kube-router/v2/cmd/kube-router

bin/egctl: tools/envoygateway/go.mod tools/envoygateway/go.sum
	CGO_ENABLED=0 GOFLAGS=-buildvcs=false $(GO) -C tools/envoygateway build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' \
		-o ../../$@ github.com/envoyproxy/gateway/cmd/egctl

# A peer that is measured must be optimised.
bin/external-secrets: tools/externalsecrets/go.mod tools/externalsecrets/go.sum
	CGO_ENABLED=0 GOFLAGS=-buildvcs=false $(GO) -C tools/externalsecrets build -gcflags=all=-dwarf=false -ldflags='-s -w' \
		-o ../../$@ github.com/external-secrets/external-secrets
