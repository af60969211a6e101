-- A step's template and the values in its scope, as JSON text, since jsonb would reorder a value's keys.
alter table runs add column program text;
