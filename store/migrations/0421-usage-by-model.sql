-- The parts of `counted` whose models are known.
alter table ledgers add column models jsonb not null default '[]';
