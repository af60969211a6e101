#!/bin/bash
# Temporal's development server, from the variables that temporalio/server reads. It only logs in to PostgreSQL, and keeps its state in memory.
set -euo pipefail
[ "$DB" = postgres12 ]
for database in temporal temporal_visibility; do
  PGPASSWORD=$POSTGRES_PWD psql --host "$POSTGRES_SEEDS" --port "$DB_PORT" --username "$POSTGRES_USER" --dbname $database --command 'table schema_version'
done
mapfile -t settings < <(sed -nE 's/^([A-Za-z.]+): \[\{ value: (.*) \}\]$/--dynamic-config-value=\1=\2/p' "$DYNAMIC_CONFIG_FILE_PATH")
# In memory, the server has lost its namespaces on a starved node.
exec temporal server start-dev --db-filename /tmp/temporal.db --headless --ip "$BIND_ON_IP" --port 7233 "${settings[@]}"
