-- The JSON of the event that a line is part of, or '' for plain output. It is null where a release
-- before 0.2.0 wrote the line. Not jsonb, which cannot hold every string that a tool prints.
alter table logs add column event text;
