WITH_CLUSTER := test/cluster/rig/with-cluster.sh
CLUSTER_TESTS := $(BIN)/vitest run --config test/cluster/vitest.config.ts

.PHONY: cluster-tools test-cluster test-images test-node test-node-long k3s-up cluster-smoke

cluster-tools: tools
	@bash test/cluster/rig/tools.sh

# The benchmarks run with no network.
ifeq ($(shell id -u),0)
bench: cluster-tools
endif

# Unpacked, since installing Debian 12's package would also set up a service. Later releases have one of its own.
PROMTOOL := $(HOME)/.cache/metaprompt-test/promtool
$(PROMTOOL)/usr/bin/promtool:
	mkdir -p $(PROMTOOL)
	cd $(PROMTOOL) && (apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus) && dpkg -x *.deb . && rm *.deb

ACTIONLINT := $(HOME)/.cache/metaprompt-test/actionlint
$(ACTIONLINT)/bin/actionlint:
	micromamba create -y -q -p $(ACTIONLINT) --override-channels -c conda-forge actionlint

test-cluster: cluster-tools $(ACTIONLINT)/bin/actionlint $(PROMTOOL)/usr/bin/promtool
	PATH="$$PATH:$(PROMTOOL)/usr/bin:$(ACTIONLINT)/bin" $(WITH_CLUSTER) $(CLUSTER_TESTS) --project cluster $(ARGS)

test-node: cluster-tools
	$(WITH_CLUSTER) --real-node $(CLUSTER_TESTS) --project node $(ARGS)

BUILD_IMAGES := test/images/rig/build.sh
test-images: cluster-tools
	$(BUILD_IMAGES) plane runner claude-code codex opencode gemini cursor agentcore session agents
	sh scripts/offline.sh $(BIN)/vitest run --config test/images/vitest.config.ts $(ARGS)

NODE_IMAGES := plane runner claude-code derived team postgres temporal
test-node-long: cluster-tools
	$(BUILD_IMAGES) $(NODE_IMAGES)
	BUILT_IMAGES="$(NODE_IMAGES)" $(WITH_CLUSTER) --real-node $(CLUSTER_TESTS) --project node --project node-long $(ARGS)

k3s-up:
	scripts/k3s-up.sh

cluster-smoke:
	scripts/cluster-smoke.sh
