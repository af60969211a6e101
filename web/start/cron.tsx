import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Arguments } from '../../mcp-gateway/tool-types';
import { RunFields } from '../runs/launch';
import type { Action } from '../ui/dialog';
import { Field, numberIn } from '../ui/fields';
import { moment } from '../ui/format';
import { SavedFields, savedLaunchOf } from './saved';

type Policy = NonNullable<Arguments<'cron.create'>['concurrencyPolicy']>;

const POLICIES: Record<Policy, string> = {
  Forbid: 'Skip this firing',
  Allow: 'Start another',
  Replace: 'Stop it, and start anew',
};

function CronFields(): JSX.Element {
  const [starts, setStarts] = useState('run');
  return (
    <>
      <div class="fields">
        <Field label="Name">
          <input name="name" required placeholder="nightly-deps" autocomplete="off" />
        </Field>
        <Field label="Schedule" hint="minute hour day month weekday">
          <input name="schedule" class="code" required defaultValue="0 3 * * *" />
        </Field>
        <Field label="Time zone">
          <input name="timezone" required defaultValue={Intl.DateTimeFormat().resolvedOptions().timeZone} />
        </Field>
        <Field label="If the last run goes on">
          <select name="policy">
            {Object.entries(POLICIES).map(([policy, label]) => (
              <option key={policy} value={policy}>
                {label}
              </option>
            ))}
          </select>
        </Field>
      </div>
      <Field label="It starts">
        <select name="starts" value={starts} onChange={({ currentTarget }) => setStarts(currentTarget.value)}>
          <option value="run">A run</option>
          <option value="saved">A saved pipeline</option>
        </select>
      </Field>
      {starts === 'run' ? <RunFields /> : <SavedFields />}
    </>
  );
}

export const newCron: Action = {
  label: 'New cron',
  look: 'primary',
  form: { title: 'Create a cron', submit: 'Create', body: <CronFields /> },
  async perform(call, { name = '', schedule = '', timezone, policy, starts, ...fields }) {
    const { budget, ...run } = fields;
    const launch = starts === 'run' ? { ...run, budgetUsd: numberIn(budget) } : savedLaunchOf(fields);
    const terms = { name: name.trim(), schedule, timezone: timezone?.trim(), concurrencyPolicy: policy as Policy };
    const [next] = (await call('cron.create', { ...launch, ...terms })).nextFireTimes;
    return next ? `Created. It fires next on ${moment(next)}.` : 'Created';
  },
};
