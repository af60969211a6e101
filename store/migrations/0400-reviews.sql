-- Comments on a run's result, and the run that was started to answer them.
create table reviews (
  id text primary key,
  run_id text not null references runs on delete cascade,
  follow_up_run_id text references runs on delete set null,
  reviewer text not null,
  body text,
  comments jsonb not null,
  created_at timestamptz not null default clock_timestamp()
);
create index on reviews (run_id);
create index on reviews (follow_up_run_id);
