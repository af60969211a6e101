# shellcheck shell=sh
# What the steps of a random graph do. They wait out a full disk, so a step that fails shows a fault of the plane.
me="$METAPROMPT_RUN_ID-$METAPROMPT_ATTEMPT"
lines=0
moves=0

say() {
  lines=$((lines + 1))
  echo "line $me $lines $*"
}

insist() {
  until "$@"; do sleep 0.3; done
}

# With curl, which starts in a tenth of the time that the CLI takes.
call() {
  answer=$(curl -sS --fail-with-body "$METAPROMPT_CHILD_MCP_URL" -H "Authorization: Bearer $METAPROMPT_RUN_TOKEN" \
    -H 'Content-Type: application/json' \
    -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'"$1"'","arguments":'"$2"'}}') ||
    { echo "$1: $answer" >&2 && exit 1; }
}

need() {
  for step; do [ -e "work/$step" ] || { echo "the work of $step is missing" >&2 && exit 1; }; done
}

# What setup.sh wrote must be whole, and hold no other run's writes.
use_deps() {
  [ "$(cat deps/part* | wc -l)" = 432000 ] || { echo "the files of setup are not whole" >&2 && exit 1; }
  if find deps -name 'run_*' ! -name "$METAPROMPT_RUN_ID" | grep . >&2; then exit 1; fi
  insist touch "deps/$METAPROMPT_RUN_ID"
}

chatter() {
  for _ in $(seq "$1"); do say chatter && sleep 0.2; done
}

write() {
  tidy && mkdir -p "work/$1" && echo "$me" >"work/$1/$me" && git add work && git commit -q --allow-empty -m "$me"
}

commit() {
  insist write "$1"
  say "committed work/$1/$me"
}

# Clears away what a move that was cut short has left half done.
tidy() {
  for locked in .git/worktrees/*/locked; do
    half=${locked%/locked}
    [ ! -e "$locked" ] || rm -rf "$half" ".worktrees/${half##*/}"
  done
  git merge --quit && git cherry-pick --quit
}

try_move() {
  name="$me-$((moves += 1))"
  tidy && sh -c ". ./moves.sh && start=\$(git rev-parse HEAD) && $1 $name" >&2
}

# Makes the move $1 of test/careless/moves.sh, and says $2, with the move's name in place of NAME.
move() {
  insist try_move "$1"
  say "${2%NAME*}$name${2#*NAME}"
}

# A careless "git add" commits a worktree as a link that nobody could follow, and the plane pushes no such link.
drop_links() {
  [ -z "$(git ls-tree HEAD .worktrees)" ] ||
    { git rm -qrf --cached --ignore-unmatch .worktrees && git commit -q -m "$me"; }
}

push() {
  insist drop_links
  insist git push -q origin "HEAD:refs/heads/chaos/$me"
  say "pushed chaos/$me $(git rev-parse HEAD)"
}

post() {
  call coord.post '{"body":"'"$me-$lines"'"}'
  say posted
}

artifact() {
  call coord.artifact.put '{"name":"'"$me"'","bytes":"'"$(seq -s ' ' 2000) $me"'"}'
  say stored
}

barrier() {
  call coord.barrier "$1"
  say passed
}

spawn() {
  call job.spawn "$1"
  children=$(echo "$answer" | grep -o 'run_[a-z0-9]*' | sed 's/.*/"&"/' | paste -sd,)
}

await() {
  call job.wait '{"runIds":['"$children"']}'
}

suspend() {
  [ -z "$METAPROMPT_RESUME_SUFFIX" ] || return 0
  call self.suspend '{"waitFor":['"$children"']}'
  sleep 600
}
