#!/bin/bash
# Usage: build.sh TARGET...      (as root)
# Builds targets of the Dockerfile, and of stand-ins/Containerfile, as localhost/metaprompt-TARGET:test.
# It asks no image registry: the bases are made of Debian's and conda-forge's packages.
set -euo pipefail
rig=$(realpath "$(dirname "$0")")
repo=$(realpath "$rig/../../..")
buildah=$rig/buildah.sh
for program in buildah mmdebstrap micromamba; do
  command -v $program >/dev/null || { echo "building the images needs $program on PATH; see docs/kubernetes.md" >&2; exit 1; }
done
scratch=$(mktemp -d -t mp-images-XXXXXX)
trap 'rm -rf --one-file-system "$scratch"' EXIT

quietly() { # WHAT COMMAND...
  local what=$1 began=$SECONDS
  shift
  "$@" &>"$scratch/log" || { tail -n 40 "$scratch/log" >&2; echo "cannot build $what" >&2; exit 1; }
  echo "images: $what in $((SECONDS - began)) s" >&2
}

debian() { # RELEASE: the least of it, as Docker's "slim" images have
  unshare --mount --pid --fork --mount-proc mmdebstrap --variant=minbase --skip=chroot/mount \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    "$1" "$scratch/$1.tar"
  printf 'FROM scratch\nADD %s.tar /\nENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n' "$1" >"$scratch/Containerfile"
  "$buildah" build --tag "localhost/debian:$1" "$scratch"
  rm "$scratch/$1.tar"
}

build() { # FILE TARGET CONTEXT OPTION...
  "$buildah" build --layers --network host --pull-never --file "$1" --target "$2" --tag "localhost/metaprompt-$2:test" "${@:4}" "$3"
}

stand_in() { # TARGET. The builds reach the package registries as this machine does.
  mkdir -p "$scratch/context"
  cp -p "$rig"/stand-ins/* "$(command -v micromamba)" "$scratch/context/"
  cp -p "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$scratch/context/authorities.crt"
  build "$rig/stand-ins/Containerfile" "$1" "$scratch/context" --build-arg "NPM_REGISTRY=$(npm config get registry)" \
    --build-arg "CURSOR_VERSION=$(sed -n 's/^ARG CURSOR_VERSION=//p' "$repo/Dockerfile")"
}

for release in bookworm trixie; do
  "$buildah" inspect --type image "localhost/debian:$release" &>/dev/null || quietly "Debian $release" debian $release
done
quietly node stand_in node
for target; do
  if grep -q " AS $target$" "$rig/stand-ins/Containerfile"; then
    quietly "$target" stand_in "$target"
  else
    quietly "$target" build "$repo/Dockerfile" "$target" "$repo" --build-arg CURSOR_DOWNLOADS=file:///usr/local/share/cursor \
      --build-arg NODE_IMAGE=localhost/metaprompt-node:test --build-arg MICROMAMBA_IMAGE=localhost/metaprompt-node:test
  fi
done
