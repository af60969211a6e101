alter table questions add column answered_at timestamptz;
