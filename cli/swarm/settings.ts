import { readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parse, TomlDate, TomlError } from 'smol-toml';
import { z } from 'zod';
import { parseDuration } from '../../core/duration';
import { messageOf } from '../../core/errors';
import { MAX } from '../../core/limits';
import { webhookUrl } from '../../core/notifications/notifications';
import { branchName } from '../../core/repos/branches';
import { allow, budgetUsd, command, image, network, packages, protect } from '../../core/runs/launch';
import { id, parseOrRefuse, strict } from '../../core/schema';
import { type AgentRole, ROLES } from '../../core/swarms/rules';
import { agentCount, gitName, role, swarmArguments, tuning } from '../../core/swarms/swarm';
import { decodeText } from '../../core/text';
import { PROMPT_FILE, SETTINGS_FILE } from './folder';

const DEFAULT_HARNESS = 'claude-code';
/** The image that MetaMorph builds for itself. It stands for no image. */
const STOCK_IMAGE = /^metamorph-agent(:latest)?$/;

/** MetaMorph writes "" for what is not set. */
const blankOr = <Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema> | undefined> =>
  z.preprocess((value) => (typeof value === 'string' && !value.trim() ? undefined : value), schema.optional());

const numeric = <Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema>> =>
  z.preprocess((value) => (typeof value === 'string' && /^\d+(\.\d+)?$/.test(value) ? Number(value) : value), schema);

const section = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodPrefault<z.ZodObject<Shape, z.core.$strict>> =>
  strict(shape, 'key').prefault({} as never);

const harnessAndModel = { harness: blankOr(id), model: blankOr(id) };

const settings = strict(
  {
    project: section({ name: swarmArguments.shape.name, description: blankOr(z.string()) }),
    agents: section({ count: numeric(agentCount), roles: z.array(role).default([]), ...harnessAndModel }),
    roles: section(Object.fromEntries(ROLES.map((name) => [name, strict(harnessAndModel, 'key').optional()]))),
    docker: section({ image: blankOr(image), extra_packages: packages.optional() }),
    testing: section({
      command: blankOr(command),
      fast_command: blankOr(command),
      timeout_seconds: tuning.checkSeconds,
    }),
    notifications: section({ webhook_url: blankOr(webhookUrl) }),
    git: section({ author_name: blankOr(gitName), author_email: blankOr(gitName) }),
    swarm: section({
      repo: blankOr(id),
      branch: blankOr(branchName),
      setup: blankOr(command),
      done: blankOr(command),
      network,
      protect,
      allow,
      budget_usd: numeric(budgetUsd).optional(),
      until: blankOr(z.union([z.string(), z.instanceof(TomlDate).transform((date) => date.toISOString())])),
      max_turns: tuning.maxTurns,
      backoff_seconds: tuning.backoffSeconds,
      pause_after: tuning.pauseAfter,
      keep_turns: tuning.keepTurns,
    }),
  },
  'section',
);

export type Settings = z.output<typeof settings>;

/** With `asIs`, a byte order mark and Windows line ends are kept. */
export function readText(file: string, asIs = false): string {
  const name = basename(file);
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error(`${name} is missing; "metaprompt swarm init" writes one`);
  if (stats.size > MAX.swarmFileBytes)
    throw new Error(`${name}: is over the limit of ${MAX.swarmFileBytes} bytes; shorten it`);
  const text = decodeText(name, readFileSync(file), { keepBom: asIs });
  return asIs ? text : text.replace(/\r\n?/g, '\n');
}

export function readTemplate(folder: string): string {
  const template = readText(join(folder, PROMPT_FILE));
  if (!template.trim()) throw new Error(`${PROMPT_FILE} is blank; say there what the agents are to build`);
  return template;
}

export function readSettings(folder: string): Settings {
  const text = readText(join(folder, SETTINGS_FILE));
  try {
    const read = parseOrRefuse(settings, parse(text));
    if (STOCK_IMAGE.test(read.docker.image ?? '')) read.docker.image = undefined;
    return read;
  } catch (error) {
    if (!(error instanceof TomlError)) throw new Error(`${SETTINGS_FILE}: ${messageOf(error)}`);
    // The parser's own message quotes the lines around, and one of those may hold the webhook's URL.
    const cause = error.message.split('\n')[0]?.replace('Invalid TOML document: ', '');
    throw new Error(`${SETTINGS_FILE}:${error.line}: ${explain(text.split('\n')[error.line - 1] ?? '') ?? cause}`);
  }
}

function explain(line: string): string | undefined {
  if (/^\s*```/.test(line)) return 'this is a Markdown code fence; remove it, and the one at the end';
  return /[“”‘’\u00a0]/.test(line)
    ? 'this line has curly quotes or a no-break space, as text from a web page does; type plain ones'
    : undefined;
}

/** A model belongs to its harness, so one that is named for another harness is not passed on. */
export function agentRolesOf(
  { agents, roles }: Settings,
  flags: { harness?: string; model?: string; role?: string },
): AgentRole[] {
  const written = agents.harness ?? DEFAULT_HARNESS;
  const usual = flags.harness ?? written;
  const names = flags.role ? [parseOrRefuse(z.object({ role }), flags).role] : agents.roles;
  return (names.length ? names : (['developer'] as const)).map((name) => {
    const own = roles[name];
    const harness = own?.harness ?? usual;
    const fromFile = own?.harness || harness === written ? own?.model : undefined;
    const model = (harness === usual && flags.model) || fromFile || (harness === written ? agents.model : undefined);
    return { role: name, harness, model };
  });
}

/** `until` is a length such as "1d12h", or a date and time, which is local unless it has an offset. */
export function endTimeOf(until: string, now: number): number {
  const length = parseDuration(until);
  if (length !== undefined) return now + length;
  const [, day, time = 'T00:00'] = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d.*)?$/.exec(until) ?? [];
  const at = Date.parse(`${day}T${time.slice(1)}`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(at) || !z.iso.date().safeParse(day).success)
    throw new Error(`until: "${until}" is no time; give one such as 8h, 14d or 2031-05-01T18:00`);
  if (at <= now) throw new Error(`until: ${until} has passed; give a later time`);
  return at;
}
