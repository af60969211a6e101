SOURCE := $(shell find core workflows activities services store vcs mcp-gateway runner plane cli web examples/app examples/pipelines -type f) scripts/build.mjs scripts/build-web.mjs
export NO_COLOR ?= $(if $(MAKE_TERMOUT),,1)
BIN := node_modules/.bin
CLI := node dist/cli.mjs

.PHONY: save-release build tools demo demo-down test test-long test-limits careless test-harnesses test-repos test-web test-slow screenshot test-package lint format docs bench

build: dist/cli.mjs

node_modules/.installed: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

dist/cli.mjs: node_modules/.installed $(SOURCE)
	node scripts/build.mjs

tools: build
	@$(CLI) install-tools >/dev/null

demo: tools
	@sh scripts/demo.sh

demo-down: build
	@$(CLI) down --home "$(or $(DEMO_FOLDER),.demo)/home"

# In a network namespace with loopback alone, so that no test or vendor CLI can reach anything else.
test: tools
	sh scripts/offline.sh $(BIN)/vitest run --project unit --project plane $(ARGS)

# From conda-forge, since Debian's package would also set up a service.
OPENSSH := $(HOME)/.cache/metaprompt-test/openssh
$(OPENSSH)/bin/sshd:
	micromamba create -y -q -p $(OPENSSH) --override-channels -c conda-forge openssh

SHELLS := $(HOME)/.cache/metaprompt-test/shells
$(SHELLS)/bin/fish:
	micromamba create -y -q -p $(SHELLS) --override-channels -c conda-forge zsh fish

GH := $(HOME)/.cache/metaprompt-test/gh
$(GH)/bin/gh:
	micromamba create -y -q -p $(GH) --override-channels -c conda-forge gh

# These two are unpacked, since installing Debian's packages would also set up services.
PGBOUNCER := $(HOME)/.cache/metaprompt-test/pgbouncer
$(PGBOUNCER)/bin/pgbouncer:
	mkdir -p $(@D)
	cd $(PGBOUNCER) && apt-get -qq download pgbouncer $$(apt-cache depends pgbouncer | grep -oP 'Depends: \Klib(c-?ares|event)\S*')
	cd $(PGBOUNCER) && for package in *.deb; do dpkg -x $$package . && rm $$package; done
	printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$$@"\n' $(PGBOUNCER)/usr/lib/*-linux-gnu $(PGBOUNCER)/usr/sbin/pgbouncer >$@
	chmod +x $@

REGISTRY := $(HOME)/.cache/metaprompt-test/docker-registry
export PATH := $(PATH):$(REGISTRY)/usr/bin
test-long test-harnesses test-cluster test-node-long bench: $(REGISTRY)/usr/bin/docker-registry
$(REGISTRY)/usr/bin/docker-registry:
	mkdir -p $(REGISTRY)
	cd $(REGISTRY) && apt-get -qq download docker-registry && dpkg -x *.deb . && rm *.deb

test-long: tools $(PGBOUNCER)/bin/pgbouncer $(OPENSSH)/bin/sshd $(SHELLS)/bin/fish $(GH)/bin/gh
	PATH="$$PATH:$(OPENSSH)/bin:$(SHELLS)/bin:$(GH)/bin:$(PGBOUNCER)/bin" sh scripts/offline.sh $(BIN)/vitest run --project clock --project long $(ARGS)

# With the cases that are too large for CI, and ten times the awkward input.
test-limits: tools
	MP_TEST_THOROUGH=1 sh scripts/offline.sh $(BIN)/vitest run --project unit --project long $(or $(ARGS),limits/ any-output crontab)

# SEQUENCES seeds in a row from SEED, or from each of several that commas part.
careless: tools
	MP_TEST_SEED=$(or $(SEED),1) MP_TEST_SEQUENCES=$(or $(SEQUENCES),2000) sh scripts/offline.sh $(BIN)/vitest run --project long careless

# Packages that cannot stand beside the project's own, from a package.json of their own.
OLDER_CLIS := $(HOME)/.cache/metaprompt-test/older-clis/.installed
NODE_TOOLS := $(HOME)/.cache/metaprompt-test/node-tools/.installed
$(OLDER_CLIS): test/vendors/older/package.json
$(NODE_TOOLS): test/repos/node-tools/package.json
$(OLDER_CLIS) $(NODE_TOOLS):
	mkdir -p $(@D) && cp $< $(@D)
	cd $(@D) && npm install --no-audit --no-fund --no-package-lock
	touch $@

# The vendor CLIs other than Claude Code are slow to start, so their tests are a target of their own.
test-harnesses: tools $(OLDER_CLIS)
	sh scripts/offline.sh $(BIN)/vitest run --project harnesses $(ARGS)

TOOLCHAINS := $(HOME)/.cache/metaprompt-test/toolchains
TOOLCHAIN_PACKAGES := bun=1.3 go-nocgo=1.26 gradle=9 maven=3.9 mise openjdk=21 pip poetry pytest python=3.13 redis-server rust=1.96 uv=0.12
TOOLCHAINS_DONE := $(TOOLCHAINS)/.installed-$(firstword $(shell echo $(TOOLCHAIN_PACKAGES) | cksum))
$(TOOLCHAINS_DONE):
	rm -rf $(TOOLCHAINS)
	micromamba create -y -q -p $(TOOLCHAINS) --override-channels -c conda-forge $(TOOLCHAIN_PACKAGES)
	touch $@

MAVEN_PACKAGES := junit4 libmaven-compiler-plugin-java libmaven-dependency-plugin-java libmaven-resources-plugin-java libsurefire-java
test-repos: tools $(TOOLCHAINS_DONE) $(NODE_TOOLS)
	@dpkg -s $(MAVEN_PACKAGES) >/dev/null 2>&1 || { echo "The gallery needs: apt-get install $(MAVEN_PACKAGES)" >&2; exit 1; }
	sh scripts/offline.sh $(BIN)/vitest run --project repos $(ARGS)

# These two need chromium on the PATH.
test-web: tools
	sh scripts/offline.sh $(BIN)/vitest run --project web $(ARGS)

# The three above in one run, where each fills the others' idle time.
test-slow: override ARGS += --project harnesses --project web
test-slow: $(OLDER_CLIS) test-long

screenshot: tools
	sh scripts/offline.sh $(BIN)/vitest run --project screenshot $(ARGS)

# These install from the npm registry.
test-package: tools
	$(BIN)/vitest run --project package

lint: build
	$(BIN)/biome ci --error-on-warnings
	$(BIN)/tsc
	$(BIN)/tsc -p web
	$(BIN)/depcruise core workflows activities services store vcs mcp-gateway runner plane cli web

format: node_modules/.installed
	$(BIN)/biome check --write

docs: node_modules/.installed
	$(BIN)/vitest run --project unit catalogue --update

# Writes the fixtures that later releases are tested against.
save-release: tools
	sh scripts/save-release.sh

bench: tools
	sh scripts/offline.sh $(BIN)/vitest run --project bench --maxWorkers 1 $(ARGS)

-include test/cluster/targets.mk
-include test/chaos/targets.mk
-include test/power/targets.mk
