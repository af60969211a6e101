#!/bin/sh
# Makes or upgrades Temporal's two databases. Safe to repeat.
# The tool reads SQL_HOST, SQL_PORT, SQL_USER, SQL_PASSWORD and the SQL_TLS variables.
set -eu
until nc -z -w 2 "$SQL_HOST" "$SQL_PORT"; do
  echo "waiting for PostgreSQL at $SQL_HOST:$SQL_PORT"
  sleep 2
done

prepare() { # DATABASE SCHEMA
  tool="temporal-sql-tool --plugin postgres12 --database $1"
  # A user who may not create databases can still use ones that were made for it.
  $tool create-database || echo "could not create $1; going on in case it exists"
  $tool setup-schema --version 0.0
  $tool update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$2/versioned"
}
prepare temporal temporal
prepare temporal_visibility visibility
