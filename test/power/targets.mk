.PHONY: power-loss

# Too slow for CI. Building the guest needs root on Debian.
power-loss: tools
	guest=$$(test/power/build-guest.sh) && MP_TEST_GUEST=$$guest sh scripts/offline.sh $(BIN)/vitest run --config test/power/vitest.config.ts
