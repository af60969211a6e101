alter table runs
  -- Each time that it has gone on with a fallback.
  add column switches jsonb,
  -- Set while a person has taken it over.
  add column takeover jsonb;

alter table attempts add column taken_over boolean not null default false;

-- An agent's turns that another followed. The last turn of a run is the run's own result.
create table turns (
  run_id text not null references runs on delete cascade,
  -- Keeps a turn that is reported twice from counting twice.
  key text not null,
  seq bigint generated always as identity,
  ended_at timestamptz not null default now(),
  summary text,
  reason text,
  snapshot_id text,
  conversation jsonb,
  primary key (run_id, key)
);
