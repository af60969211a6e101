#!/bin/bash
# What the documentation of Docker's postgres image says of its entry point, for a user who is not root.
set -euo pipefail
[[ $1 != -* ]] || set -- postgres "$@"
if [ "$1" = postgres ] && [ ! -s "$PGDATA/PG_VERSION" ]; then
  user=${POSTGRES_USER:-postgres}
  database=${POSTGRES_DB:-$user}
  : "${POSTGRES_PASSWORD:?the database is not initialized, and POSTGRES_PASSWORD is not set}"
  mkdir -p "$PGDATA"
  # initdb needs a name for whichever user it runs as.
  names=$(mktemp -d)
  echo "postgres:x:$(id -u):$(id -g)::$PGDATA:/bin/false" >"$names/passwd"
  echo "postgres:x:$(id -g):" >"$names/group"
  LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD=$names/passwd NSS_WRAPPER_GROUP=$names/group \
    initdb --no-sync --username "$user" --pwfile <(echo "$POSTGRES_PASSWORD")
  echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
  printf "listen_addresses = '*'\njit = off\n" >>"$PGDATA/postgresql.conf"
  if [ "$database" != postgres ]; then
    pg_ctl --options "-c listen_addresses=''" --timeout 300 start
    createdb --username "$user" "$database"
    pg_ctl --timeout 300 stop
  fi
fi
exec "$@"
