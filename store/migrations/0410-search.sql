-- The index of run.list's search. core/search/words.ts makes the terms.
create table run_terms (
  seq bigint primary key references runs (seq) on delete cascade,
  root_seq bigint not null,
  terms tsvector not null,
  -- Set while its changed paths are still to be read from git.
  paths_due timestamptz
);
-- Without a pending list, no search has to read one.
create index on run_terms using gin (terms) with (fastupdate = off);
create index on run_terms (root_seq);
create index on run_terms (seq) where paths_due is not null;

-- Runs whose words have changed. They are indexed later, so that a step waits for no more than this row.
create table search_backlog (
  id bigint generated always as identity primary key,
  run_id text not null
);
insert into search_backlog (run_id) select id from runs order by seq;
create index on search_backlog (run_id);

create function run_reworded() returns trigger language plpgsql as $$
begin
  insert into search_backlog (run_id) values (new.id);
  return null;
end $$;
create trigger run_worded after insert on runs for each row execute function run_reworded();
create trigger run_reworded after update of prompt, ended_at on runs for each row
  when (old.ended_at is distinct from new.ended_at or old.prompt is distinct from new.prompt)
  execute function run_reworded();
