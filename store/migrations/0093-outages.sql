-- When a worker last reached Temporal with runs in flight, and when one first did after a long gap.
alter table installation add column at_work_at timestamptz, add column back_at timestamptz;

-- Time in which its runner was not heard, as when a laptop slept.
alter table attempts add column away_ms bigint not null default 0;

-- Checks of it that ended with no verdict.
alter table landings add column rechecks integer not null default 0;
