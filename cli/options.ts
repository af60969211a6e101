import { InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../core/duration';
import { messageOf } from '../core/errors';
import { parseToolChoice } from '../core/harnesses/tool-groups';
import type { Network } from '../core/network/network';
import { EFFORTS } from '../core/runs/effort';
import { DIGEST, DIGEST_FORM } from '../core/runs/subagent';

// The flags that several commands have, and the readers of their values.

export const DETACH = ['-d, --detach', 'print the run id and return at once'] as const;
export const REPO = [
  '--repo <name>',
  'a repo that the plane knows (default: the git repository that you are in)',
] as const;
export const NO_REPO = ['--no-repo', 'start from an empty workspace'] as const;
export const REF = ['--ref <name>', 'the branch or tag to start from'] as const;
export const DIRTY = ['--dirty', 'start from your uncommitted work, which stays as it is'] as const;
export const ALLOW_COPY = [
  '--allow-copy',
  "agree to the ignored files that the repo's copy lists, from now on",
] as const;
export const CWD = [
  '--cwd <folder>',
  'where the agent, setup and check start (default: where you are; with --repo, give it from the top)',
] as const;
export const HARNESS = ['--harness <name>', 'the agent', 'claude-code'] as const;
export const MODEL = ['--model <id>', "default: the harness's own"] as const;
export const SETUP = ['--setup <command>', 'run this first, such as "npm ci"'] as const;
export const CHECK = ['--check <command>', 'must pass afterwards; the agent is resumed with its failure'] as const;

export function whole(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most) {
      throw new InvalidArgumentError(
        `Give a whole number from ${least}${most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : ' up'}.`,
      );
    }
    return Number(text);
  };
}

export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

/** For a flag that is repeated, each time with `NAME=VALUE`. */
export function assignments(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Give a name, "=" and a value, with no space between.');
  const name = text.slice(0, at);
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`Give ${name} once. A list is written [a, b].`);
  return { ...earlier, [name]: text.slice(at + 1) };
}

export function inputOption(): Option {
  return new Option('--input <NAME=VALUE>', "a value for one of the pipeline's inputs; can be repeated").argParser(
    assignments,
  );
}

export function dollars(text: string): number {
  const amount = Number(text.replace(/^\$/, ''));
  if (!(amount > 0 && Number.isFinite(amount)))
    throw new InvalidArgumentError('Give dollars as a number, such as 25 or 2.50.');
  return amount;
}

export function seconds(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError('Give a length of time such as 45m, 12h or 90d.');
  return Math.ceil(ms / 1000);
}

export function budgetOption(about = 'the most that it and its descendants may spend'): Option {
  return new Option('--budget <usd>', about).argParser(dollars);
}

export function configOption(): Option {
  return new Option('--config <digest>', 'a bundle from "metaprompt promote"').argParser((text) => {
    if (!DIGEST.test(text)) throw new InvalidArgumentError(`It ${DIGEST_FORM}.`);
    return text;
  });
}

export function networkOption(): Option {
  const about = '"all", "setup" (only setup has the internet), or hosts to add to that, with commas between';
  return new Option('--network <hosts>', about).argParser((text, earlier: Network | undefined): Network => {
    const isWord = text === 'all' || text === 'setup';
    if (earlier && (isWord || !Array.isArray(earlier)))
      throw new InvalidArgumentError('Give "all" or "setup" alone. A list of hosts includes "setup".');
    return isWord ? text : [...(earlier ?? []), ...text.split(',').map((host) => host.trim())];
  });
}

export function toolsOption(): Option {
  const about = "more of the plane's tools to list for the agent: groups such as memory,gh, or all, or none";
  return new Option('--tools <groups>', about).argParser((text) => {
    try {
      return parseToolChoice(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  });
}

export function effortOption(): Option {
  return new Option('--effort <level>', 'how hard the model reasons, where the CLI has that').choices(EFFORTS);
}

export function fallbackOption(): Option {
  const about = 'goes on if the agent is rate limited for long, out of credit or down; can be repeated';
  return new Option('--fallback <harness[:model]>', about).argParser((text, earlier: object[] | undefined) => {
    // A model's id can hold colons.
    const [, harness, model] = /^([^:]+)(?::(.+))?$/.exec(text) ?? [];
    if (!harness) throw new InvalidArgumentError('Give a harness, or a harness and a model, such as codex:gpt-5.5.');
    return [...(earlier ?? []), { harness, model }];
  });
}

export function notifyOption(): Option {
  return new Option('--notify <webhook>', 'also tell this webhook of yours; can be repeated').argParser(repeated);
}
