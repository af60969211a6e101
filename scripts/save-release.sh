#!/bin/sh
# Writes test/release/fixtures/VERSION from a real plane. It builds and runs a copy of the project under
# /mnt, in namespaces of its own, so that the fixtures hold neither this machine's paths nor its name.
set -eu
if [ $# = 0 ]; then
  export METAPROMPT_CACHE="${METAPROMPT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/metaprompt}"
  MP_TEST_PRIVATE="$PWD $HOME/ @$(uname -n)" unshare --map-root-user --mount --uts sh "$0" inside
  # Lines are only added, so that saving cannot bless an edit to a released migration.
  sums=$PWD/test/release/migrations.sha256
  cd store/migrations
  for name in *.sql; do grep -qF "  $name" "$sums" || sha256sum "$name" >>"$sums"; done
  exit
fi

mount -t tmpfs none /mnt
hostname release
mkdir -p /mnt/metaprompt/node_modules /mnt/cache /mnt/tmp
git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x --no-same-owner -C /mnt/metaprompt
mkdir -p test/release/fixtures /mnt/metaprompt/test/release/fixtures
for folder in node_modules test/release/fixtures; do mount --bind "$folder" "/mnt/metaprompt/$folder"; done
mount --bind "$METAPROMPT_CACHE" /mnt/cache

cd /mnt/metaprompt
node scripts/build.mjs
METAPROMPT_CACHE=/mnt/cache TMPDIR=/mnt/tmp sh scripts/offline.sh node_modules/.bin/vitest run --config test/release/vitest.config.ts
