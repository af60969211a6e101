import type { HarnessFacts } from '../../core/harnesses/harnesses';
import * as builtIn from './built-in';
import { custom } from './custom';
import type { Adapter, BuiltIn, Harness, HarnessContext, Interactive, Turn } from './harness';
import { session } from './session';
import { commandCall } from './shared/commands';
import type { Files } from './shared/files';
import { placeFiles, prefixFiles, withFiles } from './shared/prefix';

const byName = (a: BuiltIn, b: BuiltIn): number => (a.facts.name < b.facts.name ? -1 : 1);
const listed = Object.values(builtIn).sort(byName);
const clis = listed.flatMap(({ facts, interactive }) => (interactive ? facts : []));

export const BUILT_IN: readonly BuiltIn[] = [...listed, session(clis, prepareInteractive)].sort(byName);

function adapterFor({ name, command }: HarnessFacts): Adapter | undefined {
  return BUILT_IN.find(({ facts }) => facts.name === name) ?? (command && custom);
}

async function filesOf(adapter: Adapter, context: HarnessContext): Promise<Files> {
  return { ...(await prefixFiles(context, false)), ...(await adapter.files?.(context)) };
}

/** The executor has looked up the program of `command`, and another command may well start with the same one. */
function commandOf({ command, spec }: HarnessContext, other: string[] | undefined): string[] {
  if (!other) return command;
  return other[0] === spec.harness.command?.[0] ? [...command.slice(0, 1), ...other.slice(1)] : other;
}

export function harnessFor(facts: HarnessFacts): Harness | undefined {
  const adapter = adapterFor(facts);
  if (!adapter) return undefined;
  return async (turn) => {
    const command = commandOf(turn, turn.resume ? facts.resumeCommand : undefined);
    if (turn.spec.effort && !adapter.setsEffort && !turn.resume)
      turn.log.print('system', `${facts.name} has no setting for effort, and uses its own`);
    const expanded = (told: Pick<Turn, 'prompt' | 'task'>): string => {
      const called = !adapter.runsCommands && commandCall({ ...turn, ...told });
      return called ? called.text + called.rest : told.prompt;
    };
    const [prompt, recap] = [expanded(turn), turn.recap && { prompt: expanded(turn.recap) }];
    return withFiles(turn, await filesOf(adapter, turn), () => adapter.run({ ...turn, command, prompt, recap }));
  };
}

export function interactiveFor(facts: HarnessFacts): Adapter['interactive'] {
  return adapterFor(facts)?.interactive && prepareInteractive;
}

async function prepareInteractive(context: HarnessContext, resume?: string): Promise<Interactive> {
  const facts = context.spec.harness;
  const adapter = adapterFor(facts);
  if (!adapter?.interactive) throw new Error(`harness ${facts.name} has no interactive mode`);
  await placeFiles(context, await filesOf(adapter, context));
  return adapter.interactive({ ...context, command: commandOf(context, facts.interactiveCommand) }, resume);
}
