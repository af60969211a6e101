# shellcheck shell=sh
# The setup of a random graph. It writes an ignored folder, which is large enough to be shared between runs.
install() {
  mkdir -p deps && echo '*' >deps/.gitignore &&
    for part in $(seq 36); do seq 12000 >"deps/part$part" || return; done
}

until install; do sleep 0.3; done
