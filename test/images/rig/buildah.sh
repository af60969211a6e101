#!/bin/bash
# Usage: buildah.sh ARGUMENT...      (as root)
# buildah with no engine and a store of its own, whose layers last from one build to the next.
set -euo pipefail
store=${XDG_CACHE_HOME:-$HOME/.cache}/metaprompt-test/images
mkdir -p "$store/tmp"
# Whatever it mounts or starts ends with it.
TMPDIR=$store/tmp BUILDAH_ISOLATION=chroot exec unshare --mount --pid --fork --kill-child --mount-proc \
  buildah --root "$store/layers" --runroot "$store/run" --storage-driver overlay "$@"
