-- When each person last looked at what has happened.
create table looks (
  owner text primary key,
  at timestamptz not null
);
create index on runs (owner, ended_at) where parent_run_id is null and ended_at is not null;

-- Its owner has seen that it failed.
alter table landings add column dismissed boolean not null default false;
create index on landings (owner, ended_at) where ended_at is not null;

-- A landing decides whether its run needs a person, or is still to be reviewed.
create function landing_concerns_run() returns trigger language plpgsql as $$
begin
  perform announce_run(id, parent_run_id, owner, share) from runs where id = new.run_id;
  perform announce('changes', json_build_object('to', 'user:' || new.owner, 'keys', array['runs']));
  return null;
end $$;
create trigger landing_concerns_run after insert or update of state, dismissed
  on landings for each row execute function landing_concerns_run();

-- A run shows what continues it.
create function origin_continued() returns trigger language plpgsql as $$
begin
  perform announce_run(id, parent_run_id, owner, share) from runs where id = new.origin_run_id;
  return null;
end $$;
create trigger origin_continued after insert on runs for each row when (new.origin_run_id is not null)
  execute function origin_continued();

-- It started no run only because the last one had not ended.
alter table cron_firings add column skipped boolean not null default false;
update cron_firings set skipped = true where reason like '%concurrencyPolicy is Forbid';

alter table parties add column last_event_at timestamptz;
update parties set last_event_at = (select at from party_events where party_id = id and seq = last_event)
  where last_event > 0;
create index on parties (last_event_at, seq) where last_event_at is not null;
-- A page follows the parties that it lists, and must hear of one that speaks after a silence.
drop trigger party_spoke on parties;
create trigger party_spoke after update of last_event on parties for each row
  when (old.last_event = 0 or old.last_event_at < now() - interval '1 minute') execute function party_spoke();
