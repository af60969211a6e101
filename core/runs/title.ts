import { oneLine } from '../text';

const TITLE_CHARACTERS = 160;
const NAMED_STEPS = 4;

/** What a title is made from. A launch that has not started, such as a cron's, has some of these too. */
export interface TitleFacts {
  kind: 'job' | 'session' | 'pipeline';
  spawnKey?: string;
  /** A pipeline's name and inputs. */
  name?: string;
  with?: Record<string, unknown>;
  cron?: string;
  /** A subagent's. */
  label?: string;
  turn?: { swarm: string; agent: number; number?: number };
  /** What the plane started it for, if the plane also wrote its prompt. */
  purpose?: string;
  /** For a pipeline, that of its first step with an agent. */
  prompt?: string;
  steps?: { names: string[]; count: number };
}

const UNTITLED = { pipeline: 'Pipeline', session: 'Session', job: 'Run without a prompt' };

/** The first line of some text, without the marks of a heading or a comment, and short enough for a title. */
export function headlineOf(text = ''): string {
  const [first = ''] = text
    .trimStart()
    .slice(0, 4 * TITLE_CHARACTERS)
    .split(/[\r\n]/, 1);
  const characters = [...first.replace(/^#+ +/, '').trimEnd()];
  return characters.length > TITLE_CHARACTERS
    ? `${characters.slice(0, TITLE_CHARACTERS - 1).join('')}…`
    : characters.join('');
}

/** A sentence, or an only input, speaks for itself and goes first. Other values need their names. */
function describeInputs(inputs: Record<string, unknown>): string {
  const entries = Object.entries(inputs)
    .map(([name, value]) => ({ name, value, text: typeof value === 'string' ? value.trim() : JSON.stringify(value) }))
    .filter(({ text }) => text);
  const [main] = entries
    .filter(({ value, text }) => typeof value === 'string' && (entries.length === 1 || /\s/.test(text)))
    .sort((a, b) => b.text.length - a.text.length);
  const rest = entries
    .flatMap((entry) => (entry === main ? [] : `${entry.name}=${oneLine(headlineOf(entry.text))}`))
    .join(', ');
  return main ? headlineOf(main.text) + (rest && ` (${rest})`) : rest;
}

function describeSteps({ names, count }: NonNullable<TitleFacts['steps']>): string {
  const named = names.slice(0, NAMED_STEPS);
  return named.join(', ') + (count > named.length ? ` +${count - named.length}` : '');
}

/** What a person would call a run: one short line, wherever it is shown. */
export function titleOf(facts: TitleFacts): string {
  const { kind, spawnKey, name, cron, label, turn, purpose, prompt, steps } = facts;
  const inputs = describeInputs(facts.with ?? {});
  const candidates = [
    spawnKey,
    name && (inputs ? `${name}: ${inputs}` : name),
    cron,
    label,
    turn && `${turn.swarm}, agent-${turn.agent}${turn.number ? `, turn ${turn.number}` : ''}`,
    purpose,
    inputs,
    prompt,
    steps && describeSteps(steps),
  ];
  return candidates.map((text) => headlineOf(text)).find(Boolean) ?? UNTITLED[kind];
}

/** What a run had to say at its end. A pipeline's summary opens with a count of its steps, which is left out. */
export function lastWordsOf({ kind, summary = '' }: { kind: string; summary?: string }): string {
  return kind === 'pipeline' ? summary.replace(/^\d+ of \d+ \w+ succeeded.*\n?/, '') : summary;
}

/** A title for a place that mixes the runs of several trees, where many steps have the same name. */
export function fullTitleOf({ title, rootTitle }: { title: string; rootTitle?: string }): string {
  return rootTitle ? `${title} in ${rootTitle}` : title;
}
