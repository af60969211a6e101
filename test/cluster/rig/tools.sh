# shellcheck shell=bash disable=SC2034
# Sourced. Puts Kubernetes, Helm and their like on PATH, fetching them once from conda-forge.
repo=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/metaprompt-test
packages=(kubernetes-{server,node,client}"=1.34" kubernetes-helm=4 etcd=3.4 coredns docker-compose shellcheck bubblewrap jq)
tools=$cache/tools-$(echo "${packages[*]}" | sha256sum | cut -c1-8)
mkdir -p "$cache"
(
  flock 9
  [ -e "$tools/complete" ] && exit
  command -v micromamba >/dev/null || { echo "the cluster tests fetch their programs with micromamba; install it first" >&2; exit 1; }
  rm -rf "$tools"
  micromamba create -y -q -p "$tools" --override-channels -c conda-forge "${packages[@]}" >&2
  touch "$tools/complete"
) 9>"$cache/lock"
# Only these, as the same folder has an openssl and more that must not hide the machine's own.
mkdir -p "$tools/path"
for program in etcd kube-{apiserver,controller-manager,scheduler} kubectl helm coredns docker-compose shellcheck bwrap jq; do
  [ -e "$tools/path/$program" ] || ln -sf "../bin/$program" "$tools/path/"
done
export PATH=$tools/path:$PATH

# What the stand-in node has at /opt/toolbox, from the script that the Dockerfile runs.
TOOLBOX=$cache/toolbox-$(sha256sum <"$repo/docker/toolbox/install.sh" | cut -c1-8)
export TOOLBOX
(
  flock 9
  [ -e "$TOOLBOX/complete" ] && exit
  rm -rf "$TOOLBOX" && mkdir -p "$TOOLBOX/opt"
  bwrap --dev-bind / / --bind "$TOOLBOX/opt" /opt --ro-bind "$(command -v micromamba)" /opt/bin/micromamba \
    --setenv PATH "/opt/bin:$PATH" sh <"$repo/docker/toolbox/install.sh" >&2
  rm -rf "$TOOLBOX/opt/toolbox/mamba"
  touch "$TOOLBOX/complete"
) 9>"$cache/lock"
