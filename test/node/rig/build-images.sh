# shellcheck shell=bash disable=SC2154
# Sourced. Writes the guest's images as the OCI archive $run/images.tar: those that BUILT_IMAGES names, or
# else a small runner's image, packed out of this machine's own programs in the Dockerfile's layout.
layout=$run/images
mkdir -p "$layout/blobs/sha256"

blob() { # MEDIA_TYPE: stores standard input, prints its descriptor
  local sum
  sum=$(tee "$layout/new" | sha256sum | cut -d' ' -f1)
  printf '{"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s}' "$1" "$sum" "$(stat -c%s "$layout/new")"
  mv "$layout/new" "$layout/blobs/sha256/$sum"
}

layer() { # FOLDER. Not compressed, as the guest's processor is emulated.
  tar -C "$1" --owner 0 --group 0 --mode go+rX -c . | blob layer.v1.tar
  rm -rf "$1"
}

image() { # NAME ENTRYPOINT_JSON LAYER...
  local name=$1 entrypoint=$2 layers config
  shift 2
  layers=$(printf '%s\n' "$@" | jq -s .)
  config=$(jq -n --argjson layers "$layers" --argjson entrypoint "$entrypoint" '{architecture: "amd64", os: "linux",
    config: {Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], Entrypoint: $entrypoint},
    rootfs: {type: "layers", diff_ids: [$layers[].digest]}}' | blob config.v1+json)
  echo "{\"schemaVersion\":2,\"config\":$config,\"layers\":$layers}" | blob manifest.v1+json |
    jq --arg name "localhost/$name:test" '.annotations["io.containerd.image.name"] = $name' >>"$run/manifests"
}

add_libraries() { # ROOT PROGRAM...
  local root=$1
  shift
  { ldd "$@" 2>/dev/null || true; } | grep -oP '(?<=\s)/\S+(?= \()' | sort -u | xargs -r cp -Ln --parents -t "$root"
}

root=$run/root
install -D "$guest/busybox" "$root/bin/busybox"
link_applets "$root"
install -D /dev/stdin "$root/etc/passwd" <<<$'root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh'
busybox_layer=$(layer "$root")
image pause '["/bin/sleep", "inf"]' "$busybox_layer"

pack_runner() {
  install -D "$(node -p process.execPath)" "$root/usr/local/bin/node"
  install -D "$(node "$repo/dist/cli.mjs" install-tools)/bin/jj" "$root/usr/local/bin/jj"
  install -D /usr/bin/git "$root/usr/bin/git"
  install -D /bin/bash "$root/usr/bin/bash"
  install -D -t "$root/usr/lib/git-core" /usr/lib/git-core/git-remote-http
  for name in git git-upload-pack; do ln -s /usr/bin/git "$root/usr/lib/git-core/$name"; done
  ln -s /bin/env "$root/usr/bin/env"
  mkdir -p "$root/opt/metaprompt" "$root/usr/share/git-core/templates"
  cp -r "$repo"/{dist,package.json} "$root/opt/metaprompt/"
  ln -s /opt/metaprompt/dist/cli.mjs "$root/usr/local/bin/metaprompt"
  add_libraries "$root" "$root"/usr/local/bin/{node,jj} /bin/bash /usr/bin/git /usr/lib/git-core/git-remote-http
  runner_layer=$(layer "$root")
  image metaprompt-runner '[]' "$busybox_layer" "$runner_layer"
}

add_built() { # TARGET, of test/images/rig/build.sh
  local name=localhost/metaprompt-$1:test
  "$repo/test/images/rig/buildah.sh" push --quiet --disable-compression "$name" "oci:$layout:$1"
  jq --arg target "$1" --arg name "$name" '.manifests[] | select(.annotations["org.opencontainers.image.ref.name"] == $target)
    | .annotations = {"io.containerd.image.name": $name}' "$layout/index.json" >>"$run/manifests"
}

for target in ${BUILT_IMAGES:-}; do add_built "$target"; done
[ -n "${BUILT_IMAGES:-}" ] || pack_runner

jq -s '{schemaVersion: 2, manifests: .}' "$run/manifests" >"$layout/index.json"
echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
tar -C "$layout" --remove-files -cf "$run/images.tar" oci-layout index.json blobs
