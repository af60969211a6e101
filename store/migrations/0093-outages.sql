-- When a worker last reached Temporal with runs in flight, and when one first did after a long gap.
alter table installation add column at_work_at timestamptz, add column back_at timestamptz;
