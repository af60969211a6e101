// A launch's arguments as a program: with the file that it names in place of `uses`, its inputs, and all of it checked.
import { Refusal } from '../../../core/errors';
import { within, withPlainScripts } from '../../../core/pipelines/defaults';
import { withInputs } from '../../../core/pipelines/gate-inputs';
import { checkSchemas, type Inputs, readTyped, resolveInputs } from '../../../core/pipelines/inputs';
import { checkReferences, isProgram } from '../../../core/pipelines/references';
import { KEPT_ARGUMENTS, pickFields, type StepDefinition } from '../../../core/runs/definition';
import { refusalAt } from '../../../core/schema';
import type { Call } from '../../context';
import type { RepoAt } from '../../pipelines/saved';
import { locatedIn, UsedFiles } from '../../pipelines/used';
import type { LaunchArguments } from '.';
import type { Planned } from './planner';
import type { Level } from './steps';

export interface Program {
  args: LaunchArguments & { takesRepoCheck?: boolean };
  used: UsedFiles;
  level: Level;
  /** Makes a refusal of the arguments name its line, if they came from a file that the plane read. */
  locate(error: unknown): unknown;
}

/** `repo` gives the commit that files are read from. */
export async function readProgram(
  call: Call,
  given: LaunchArguments,
  repo: () => Promise<RepoAt | undefined>,
): Promise<Program> {
  const { uses, agents, files: { folder = '.', texts = {} } = {} } = given;
  if (uses !== undefined && (agents || given.inputs))
    throw refusalAt(['uses'], `cannot go with ${agents ? 'agents' : 'inputs'}; to run it as a step, put it on one`);
  const used = new UsedFiles(call, texts, repo);
  await used.load(given, folder);
  const levelOf = (args: LaunchArguments, at: string): Level => ({
    ...{ path: [], folder: at, outer: {}, depth: 0 },
    texts: isProgram(args) ? 'template' : 'plain',
  });
  if (uses === undefined) return { args: given, used, level: levelOf(given, folder), locate: (error) => error };

  const file = used.get(uses, folder);
  // The file was read from the commit that the launch names, so it has no say in which that is.
  const { repo: _repo, ref: _ref, sha: _sha, dryRun: _dryRun, uncommitted: _uncommitted, ...written } = file.value;
  const stated = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  const args = {
    ...within<LaunchArguments>(written, stated),
    name: given.name ?? file.name,
    with: { ...written.with, ...given.with },
    takesRepoCheck: file.isBuiltIn,
  };
  const isInFile = (error: unknown): boolean => {
    const field = error instanceof Refusal && String(error.path?.[0]);
    return !!field && field in written && !(field in stated) && !file.isBuiltIn;
  };
  return {
    args,
    used,
    level: levelOf(args, file.folder),
    locate: (error) => (isInFile(error) ? locatedIn(file, error) : error),
  };
}

/** Returns the arguments to plan with, and the values of the inputs. */
export function checkProgram(
  { args, level }: Program,
  earlier: ReadonlySet<string>,
): { args: Program['args']; inputs: Inputs } {
  const { inputs: schemas = {}, with: given = {} } = args;
  checkSchemas(schemas);
  if (level.texts === 'template') checkReferences(args, earlier);
  const inputs = resolveInputs(schemas, readTyped(schemas, given));
  return { args: level.texts === 'template' ? withPlainScripts(args) : args, inputs };
}

/** The definition of a pipeline's root, with what it goes by and what a rerun needs. */
export function rootDefinition({ definition }: Planned, { args, level }: Program, inputs: Inputs): StepDefinition {
  const launch = pickFields(args, [...KEPT_ARGUMENTS, 'inputs', 'with']);
  const gateEnv = level.texts === 'template' ? definition.gateEnv : undefined;
  return withInputs({ ...definition, name: args.name, launch, gateEnv }, inputs);
}
