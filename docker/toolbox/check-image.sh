#!/bin/sh
# Usage: check-image.sh FOLDER
# Runs in a run's own image before the runner does, and uses only the shell and the toolbox.
# Says why the image cannot work, or writes to FOLDER the image's users and groups with the run's own added.
set -u
folder=$1
programs=/opt/toolbox/programs/bin
refuse() {
  echo "$*" >&2
  exit 1
}

if ! fault=$(NODE_OPTIONS='' $programs/node --version 2>&1); then
  for loader in /lib/ld-musl-*; do
    [ ! -e "$loader" ] || refuse "it is built on musl, as Alpine is; use an image with glibc, such as its Debian variant"
  done
  case $fault in
    *GLIBC_*) refuse "its glibc is older than 2.28; use a newer image, such as one from Debian 10, Ubuntu 20.04 or RHEL 8 on" ;;
    *) refuse "it has no glibc for this node's architecture; use one that has, such as Debian or Ubuntu ($fault)" ;;
  esac
fi
[ -x /usr/bin/env ] || refuse "it has no /usr/bin/env; use an image with the usual commands, such as Debian or Ubuntu"

# ssh, Python, Java and others fail for a user who has no name.
add_entry() { # FILE ENTRY
  [ ! -r "/etc/$1" ] || $programs/grep '' "/etc/$1"
  $programs/grep -qs '^[^:]*:[^:]*:1000:' "/etc/$1" || echo "$2"
}
add_entry passwd metaprompt:x:1000:1000::/var/lib/metaprompt/home:/bin/sh >"$folder/passwd"
add_entry group metaprompt:x:1000: >"$folder/group"
