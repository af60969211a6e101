#!/bin/sh
# Runs examples/demo.yaml on a copy of examples/app, with a plane of its own under .demo/ or DEMO_FOLDER.
set -eu
top=$(cd "$(dirname "$0")/.." && pwd)
demo=${DEMO_FOLDER:-$top/.demo}
unset METAPROMPT_URL METAPROMPT_TOKEN METAPROMPT_CONFIG METAPROMPT_CONFIG_FILE DATABASE_URL TEMPORAL_ADDRESS
export METAPROMPT_HOME="$demo/home"
metaprompt() { node "$top/dist/cli.mjs" "$@"; }

metaprompt down >/dev/null
rm -rf "$demo/app"
mkdir -p "$demo"
cp -R "$top/examples/app" "$demo/app"
cd "$demo/app"
git init -q -b main
git add --all
git -c user.name=Metaprompt -c user.email=metaprompt@localhost -c commit.gpgSign=false commit -q --no-verify -m Start

metaprompt up --detach --port 0
echo
result=$(metaprompt pipeline "$top/examples/demo.yaml")
echo "$result"
run=${result%% *}
echo
metaprompt diff "$run"
echo
metaprompt show "$run" | sed -n 's/^Temporal: */See the run in the Temporal UI: /p'
echo 'The plane is still up, so that the link works. Stop it with "make demo-down".'
