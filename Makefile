SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.NOTPARALLEL:

export PATH := $(CURDIR)/.tools/bin:$(PATH)
export CARGO_TARGET_DIR ?= $(CURDIR)/target

CLUSTER := .cluster/dev
PROGRAMS := --bin pinnace --bin pinnace-manager --bin pinnace-runner
SCRIPTS = $(shell grep -rlE '^(.!/.*sh$$|. shellcheck shell=)' .cargo .ci deploy e2e)

# Rarer garbage collection leaves the API servers and helm-controller more of the processor.
test soak compare: export GOGC := 400
test soak compare: export GOMEMLIMIT := 3GiB

.PHONY: help demo test soak bench compare up down images dist generate lint build tools

help: ## List these targets
	@sed -nE 's/^([a-z]+):.*## (.*)/make \1\t\2/p' Makefile | expand -t 16

demo: up ## Release an example chart on the local cluster
	@e2e/demo $(CLUSTER)

test: lint ## Run every check and test; ONLY=NAME picks tests by name
	cargo build --locked --workspace --all-targets
	deploy/generate --check
	e2e/test-cluster
	e2e/test-chart
	e2e/test $(ONLY)

soak: tools ## Change releases for 15 minutes while processes are killed and requests are spoilt
	@((EUID == 0)) || { echo "make soak needs root, for its node" >&2; exit 1; }
	cargo build --locked --workspace --all-targets
	e2e/test --ignored --nocapture pods::fleet::soak

bench: tools ## Time Pinnace beside helm-controller and Helm; see docs/performance.md for BENCH_FLAGS
	cargo build --locked --release --workspace --bins
	"$(CARGO_TARGET_DIR)/release/pinnace-bench" $(BENCH_FLAGS)

compare: tools ## Run random histories on Pinnace and helm-controller; see docs/comparing.md for COMPARE_FLAGS
	cargo build --locked --release --workspace --bins
	"$(CARGO_TARGET_DIR)/release/pinnace-compare" $(COMPARE_FLAGS)

up: build ## Start a local cluster with Pinnace, or redeploy to it; HELM_FLAGS go to the chart
	@e2e/up $(CLUSTER) $(HELM_FLAGS)
	@echo "Pinnace is up: export KUBECONFIG='$(abspath $(CLUSTER))/kubeconfig'"

down: ## Remove the local cluster
	e2e/cluster down $(CLUSTER)

images: tools ## Write release builds to target/images/{manager,runner}.tar
	cargo build --locked --release --workspace $(PROGRAMS)
	e2e/images "$(CARGO_TARGET_DIR)/release" target/images

dist: ## Write the command line, for this system, to an archive in target/dist
	cargo build --locked --release --workspace --bin pinnace
	mkdir -p target/dist
	version=$$("$(CARGO_TARGET_DIR)/release/pinnace" --version); \
	tar --create --gzip --file "target/dist/$${version/ /-}-$$(rustc --print host-tuple).tar.gz" \
		--owner 0 --group 0 --directory "$(CARGO_TARGET_DIR)/release" pinnace --directory "$(CURDIR)" LICENSE

generate: build ## Rewrite the CRDs and the manifests in deploy/
	deploy/generate

lint: tools ## Run the checks that need no cluster
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	shellcheck --external-sources $(SCRIPTS)
	helm lint --strict --quiet charts/pinnace deploy/examples/hello
	@crates=$$(cargo tree --locked --workspace --prefix none); \
	if grep -E '^(ring|openssl-sys) ' <<<"$$crates"; then echo "aws-lc-rs must be the only TLS provider" >&2; exit 1; fi
	cargo clippy --locked --workspace --all-targets -- --deny warnings

# The whole workspace and an example, so that features resolve as they do for the tests and no
# dependency is compiled twice.
build: tools ## Build the programs for development
	cargo build --locked --workspace $(PROGRAMS) --example crds

tools: ## Install the pinned tools into .tools
	@e2e/tools
