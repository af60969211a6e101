CHAOS_TESTS := $(BIN)/vitest run --config test/chaos/vitest.config.ts
ISOLATED := test/chaos/isolated.sh

.PHONY: chaos chaos-local chaos-kubernetes chaos-large chaos-short chaos-cases chaos-recovery chaos-planted

chaos: chaos-local chaos-kubernetes chaos-large

chaos-local: tools
	FAULTS=$(or $(FAULTS),700) $(ISOLATED) $(CHAOS_TESTS) chaos.test

chaos-kubernetes: cluster-tools
	FAULTS=$(or $(FAULTS),300) $(WITH_CLUSTER) $(CHAOS_TESTS) chaos.test

chaos-large: tools
	FORM=large FAULTS=$(or $(FAULTS),25) $(ISOLATED) $(CHAOS_TESTS) chaos.test

chaos-short: tools
	FORM=short SEED=$(or $(SEED),1) FAULTS=$(or $(FAULTS),25) $(ISOLATED) $(CHAOS_TESTS) chaos.test

chaos-cases: tools
	$(ISOLATED) $(CHAOS_TESTS) cases.test $(ARGS)

chaos-recovery: tools
	$(ISOLATED) $(CHAOS_TESTS) recovery.test $(ARGS)

chaos-planted: cluster-tools
	$(ISOLATED) $(CHAOS_TESTS) planted.test $(ARGS)
	$(WITH_CLUSTER) $(CHAOS_TESTS) planted.test $(ARGS)
