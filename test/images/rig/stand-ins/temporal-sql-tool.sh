#!/bin/bash
# Takes the commands of temporal-sql-tool that the chart gives. It logs in and makes databases, but has no schema to put in them.
set -euo pipefail
[ "$1 $2 $3" = '--plugin postgres12 --database' ]
export PGHOST=$SQL_HOST PGPORT=$SQL_PORT PGUSER=$SQL_USER PGPASSWORD=$SQL_PASSWORD
case "$5 ${6:-}" in
  'create-database ') createdb "$4" ;;
  'setup-schema --version') psql --dbname "$4" --command 'create table if not exists schema_version (version text)' ;;
  'update-schema --schema-dir') [ -d "$7" ] && psql --dbname "$4" --command 'table schema_version' ;;
  *) exit 2 ;;
esac
