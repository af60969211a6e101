import type { z } from 'zod';
import type { ClosedNetwork } from '../network/network';
import type { Gate } from '../verdicts/gates';
import type { definitionSchema, GraphArguments, Storage, When } from './launch';

export interface ResolvedModel {
  id: string;
  provider: string;
  vendorId?: string;
}

type Asked = z.infer<typeof definitionSchema>;

export type Skill = NonNullable<Asked['skills']>[number];
export type McpServer = NonNullable<Asked['mcpServers']>[number];

/** Who does a run's work. */
export interface Agent extends Pick<Asked, 'effort'> {
  harness: string;
  model?: ResolvedModel;
  prefixHash: string;
}

export interface Asset {
  name: string;
  volume: string;
  mountPath: string;
}

/** The arguments that can come from outside a pipeline's file, so that an edited file need not repeat them. */
export const KEPT_ARGUMENTS = ['cwd', 'harness', 'model', 'effort', 'fallback', 'check', 'network', 'config'] as const;

export type KeptLaunch = Pick<GraphArguments, (typeof KEPT_ARGUMENTS)[number] | 'inputs' | 'with'>;

/** The fields that planning gives a default, looks up or adds. */
interface Resolved {
  storage: Storage;
  when: When;
  retries: number;
  env: Record<string, string>;
  secrets: string[];
  skills: Skill[];
  mcpServers: McpServer[];
  assets: Asset[];
  model?: ResolvedModel;
  fallback?: Agent[];
  /** Absent for `all`. */
  network?: ClosedNetwork;
  /** Set if a closed parent had a say in the setup, which then reaches only the hosts that the parent's own did. */
  setupHosts?: string[];
  /** Globs of paths that are put back for the verdict as they were at the base: the repo's, and a root launch's. */
  protect?: string[];
  /** The globs of a step or a child, whose paths are put back as they were when this run started. */
  protectFromStart?: string[];
  /** JSON text, as Postgres would reorder an object's keys. */
  outputSchema?: string;
  prefixHash: string;
  cacheHint?: string;
  /** Debian packages that a swarm's image, or else the machine, must have. */
  packages?: string[];
  /** Ignored files of the repo's checkout, which the run gets if its owner has agreed. */
  copy?: string[];
  /** The commit whose `.metaprompt/repo.yaml` holds for the run, if that is not its base. */
  repoFileCommit?: string;
  /** For a pipeline, or a step that uses one: its name, and the values of its inputs. */
  name?: string;
  with?: Record<string, unknown>;
  /** What a rerun needs of a pipeline's launch. */
  launch?: KeptLaunch;
  /** A pipeline's `finalCheck`. */
  finalGate?: Gate;
  /** The repo's check, for a result to which none of the steps' checks turns out to apply. */
  fallbackGate?: Gate;
  /** The variables of those gates as templates, to fill from the pipeline's inputs. */
  gateEnv?: Record<string, string>;
  /** Set for a run that only gives the verdict of these gates on the work that it starts from. */
  gates?: Gate[];
  /** Commits in the history of that work which must pass `gates` too. */
  alsoCommits?: string[];
}

/**
 * What a run is to do: the fields of its step, checked and with defaults. Whatever repeats or continues
 * a run copies this whole and then names what differs, so that a new field is never dropped.
 */
export type StepDefinition = Omit<Asked, keyof Resolved> & Resolved;

export const DEFAULT_DEFINITION: Omit<StepDefinition, 'prefixHash'> = {
  storage: 'pvc',
  when: 'success',
  retries: 0,
  env: {},
  secrets: [],
  skills: [],
  mcpServers: [],
  assets: [],
};

export const NO_APPROVAL = { approval: undefined, approvalTimeoutSeconds: undefined };

/** Those of these fields that have a value. */
export function pickFields<From, Field extends keyof From>(from: From, fields: readonly Field[]): Pick<From, Field> {
  const entries = fields.filter((field) => from[field] !== undefined).map((field) => [field, from[field]]);
  return Object.fromEntries(entries);
}
