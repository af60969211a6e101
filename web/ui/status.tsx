import type { JSX } from 'preact';
import { isCapReason } from '../../core/budgets/budget';
import { outcomeWord } from '../../core/runs/folding';
import type { Run } from '../../mcp-gateway/tool-types';
import { capitalized } from './format';
import { Icon, type IconName } from './icon';

export type Tone = 'good' | 'bad' | 'busy' | 'held' | 'idle';

const LOOKS: [Tone, IconName, string[]][] = [
  ['good', 'check', ['succeeded', 'passed', 'landed', 'enabled', 'new']],
  ['bad', 'cross', ['failed', 'fatal', 'lost', 'deadline', 'did not land', 'cannot start']],
  ['busy', 'spinner', ['running', 'pending', 'testing', 'pushing', 'repairing', 'landing', 'stopping']],
  ['held', 'alert', ['needs approval', 'needs an answer', 'over budget', 'held']],
  ['held', 'pause', ['suspended', 'paused', 'throttled', 'switched', 'handed-back', 'taken over']],
  ['idle', 'slash', ['cancelled', 'stopped', 'interrupted', 'closed', 'retired', 'skipped']],
  ['idle', 'clock', ['queued', 'waiting']],
];

function lookOf(state: string): [Tone, IconName] {
  const [tone = 'idle', icon = 'ring'] = LOOKS.find(([, , states]) => states.includes(state)) ?? [];
  return [tone, icon];
}

export function toneOf(state: string): Tone {
  return lookOf(state)[0];
}

export function isOverBudget({ status, reason }: Run): boolean {
  return status === 'suspended' && isCapReason(reason);
}

/** A run's status, or what it needs of a person. */
export function stateOf(run: Run): string {
  if (run.awaiting) return run.awaiting.kind === 'approval' ? 'needs approval' : 'needs an answer';
  if (isOverBudget(run)) return 'over budget';
  return run.takeover && !run.endedAt ? 'taken over' : outcomeWord(run);
}

/** Each state has a shape and a word as well as a colour. `bare` keeps the word for screen readers. */
export function Status({ state, bare }: { state: string; bare?: boolean }): JSX.Element {
  const [tone, icon] = lookOf(state);
  return (
    <span class={`status ${tone} ${bare ? '' : 'pill'}`} title={bare ? capitalized(state) : undefined}>
      <Icon name={icon} />
      <span class={bare ? 'unseen' : undefined}>{capitalized(state)}</span>
    </span>
  );
}
