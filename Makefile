.DEFAULT_GOAL := help
.PHONY: help build test test-servers soak fuzz lint bench sweep

GOLANGCI_VERSION := v2.15.0
GOLANGCI := $(CURDIR)/bin/$(GOLANGCI_VERSION)/golangci-lint
MODULES := $(sort $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path './.*' -not -path '*/testdata/*')))
SERVERS ?= redis valkey kvrocks
FUZZTIME ?= 20s

# $(call each,COMMAND) runs COMMAND in every module, and fails if any run does.
each = @status=0; for module in $(MODULES); do echo "$$module: $(1)"; (cd $$module && $(1)) || status=1; done; exit $$status

test test-servers soak: export TYKE_REQUIRE_SERVERS := 1

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Compile every module, with LMDB and without cgo
	@scripts/setup lmdb
	$(call each,go build -tags lmdb -o /dev/null ./...)
	$(call each,CGO_ENABLED=0 go build -o /dev/null ./...)

test: ## Run every test with the race detector; installs Redis, PostgreSQL and liblmdb if they are missing
	@scripts/setup redis postgres lmdb
	$(call each,go test -race -tags lmdb -count=1 -timeout 30m ./...)

test-servers: ## Run the tests on Redis 8, Valkey and Kvrocks, or on some (SERVERS=valkey  PACKAGES=./jobs); needs micromamba
	@scripts/setup postgres
	@scripts/test-servers $(SERVERS)

soak: ## Run a mixed workload for 20 minutes on Redis, bolt and PostgreSQL; memory and storage must level off
	@scripts/setup redis postgres
	TYKE_SOAK=1 go test -count=1 -timeout 30m -v -run '^TestSoak$$' ./internal/endurance

fuzz: ## Run every Fuzz function of every module; takes FUZZTIME=20s
	@scripts/fuzz $(FUZZTIME) $(MODULES)

lint: $(GOLANGCI) ## Run go vet, tykevet and golangci-lint on every module
	@scripts/setup lmdb
	$(call each,go vet -tags lmdb ./...)
	go build -o bin/tykevet ./cmd/tykevet
	$(call each,go vet -vettool=$(CURDIR)/bin/tykevet -tags lmdb ./...)
	$(call each,$(GOLANGCI) run ./...)

bench: ## Compare Tyke with its peers; takes ROWS=get-64,set-*  JSON=1  ROUNDS=5  PROFILE=cpu.prof
	@scripts/setup redis postgres lmdb
	@go -C bench run -tags lmdb . -rows '$(ROWS)' $(if $(JSON),-json) $(if $(ROUNDS),-rounds $(ROUNDS)) $(if $(PROFILE),-cpuprofile $(abspath $(PROFILE)))

sweep: ## Time every operation at many sizes; takes BACKEND=redis,bolt  OP='Set.*'  SIZE=10  GOROUTINES=16  TIME=1s  PROFILE=cpu.prof
	@scripts/setup redis postgres lmdb
	@go -C bench run -tags lmdb ./sweep $(if $(BACKEND),-backend '$(BACKEND)') $(if $(OP),-op '$(OP)') $(if $(SIZE),-size '$(SIZE)') $(if $(GOROUTINES),-goroutines '$(GOROUTINES)') $(if $(TIME),-time $(TIME)) $(if $(PROFILE),-cpuprofile $(abspath $(PROFILE)))

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
