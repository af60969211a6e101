// What the plane and a runner say to each other. No schemas: the runner must start fast.

import type { Bounds } from '../bounds';
import type { Limits } from '../config/limits';
import type { HarnessSpec } from '../harnesses/harness-spec';
import type { Endpoint } from '../network/addresses';
import type { NetworkSpec } from '../network/network';
import type { CopiedFile } from '../repos/copies';
import type { StepDefinition } from '../runs/definition';
import type { LogLine } from '../runs/log-events';
import type { RunStatus, Usage } from '../runs/run';
import type { AttemptEndKind } from '../runs/run-state';
import type { Leak } from '../secrets/leaks';
import type { Warning } from '../verdicts/warnings';
import type { RepoSpec } from './workspace';

/** What an image says of itself. */
export interface ImageSettings {
  env: Record<string, string>;
  /** Its entrypoint and its command. */
  command: string[];
  workingDir: string;
}

export interface UnpackedImage extends ImageSettings {
  /** Changes with its content. */
  id: string;
  root: string;
}

/** An image as the root of a run's commands, and all that they still see of the machine. */
export interface ImagePlan
  extends Pick<UnpackedImage, 'id' | 'root' | 'env'>,
    Pick<SandboxPlan, 'readable' | 'mounts'> {
  /** A Node.js that starts in the image. */
  node: string;
  /** By name: programs that come before the image's own. */
  commands: Record<string, string[]>;
}

/** What a run can see of the machine, besides its own folders. Paths are the host's. */
export interface SandboxPlan {
  readable: string[];
  /** Covered up, although they lie in something readable. */
  hidden: string[];
  /** Readable under another path. */
  mounts: { source: string; target: string; writable?: boolean }[];
  /** Files that a run's home starts with, by their place in it. */
  homeFiles?: Record<string, string>;
  /** What the proxy lets through although it is private or local. */
  allowHosts: Endpoint[];
  /** What it never lets through. */
  denyHosts: Endpoint[];
  /** Servers on the host's loopback that appear at the same address inside. */
  bridges: Endpoint[];
  programs: { bwrap: string; socat: string };
  /** The runner's own git commands keep to the machine's programs. */
  image?: ImagePlan;
  /** By their names as given. */
  serviceImages?: Record<string, UnpackedImage>;
}

/** An empty repository that git and jj share: its folders, and its files in base64. */
export interface WorkspaceTemplate {
  folders: string[];
  files: Record<string, string>;
}

/** What an executor hands a runner. A pod builds it from its environment. */
export interface RunnerBoot {
  runId: string;
  attempt: number;
  launchToken: string;
  planeUrl: string;
  /** Holds the plane's URL, which may change while the runner lives. */
  planeUrlFile?: string;
  /** The run's own folder, which outlives an attempt. */
  folder: string;
  /** Default: `workspace` in `folder`. */
  workspace?: string;
  /** The downloads that runs share. Only runners write it. */
  cacheFolder?: string;
  /** The setup snapshots that this run shares. Absent where there are none, as in a pod. */
  setupFolder?: string;
  /** A git objects folder that may already hold the repo's history. */
  objectCache?: string;
  /** In a pod, a second runner may have the same volume, and the next one may have another `objectCache`. */
  inPod?: boolean;
  /** The only way out of a pod whose network is closed. */
  egressUrl?: string;
  /** Where the model proxy gives its port, if it is in another container. */
  proxyFolder?: string;
  childPort?: number;
  jj?: string;
  /** The workspace is an empty repository already. */
  prepared?: boolean;
  /** For every command of the run. */
  env: Record<string, string>;
  /** The harness's variables. Only the model proxy reads them. */
  harnessEnv: Record<string, string>;
  /** The files in which `metaprompt login` keeps newer values for them. */
  storedLogins?: string[];
  /** The harness's command, where the executor has looked it up. */
  command?: string[];
  author?: { name: string; email: string };
  /** What the user's checkout ignores besides its `.gitignore` files. */
  ignoreRules?: string;
  sandbox?: SandboxPlan;
  /** Absent in a pod, which the cluster bounds. */
  bounds?: Bounds;
}

export interface Claim {
  runId: string;
  attempt: number;
  /** The runner makes both, so that a claim whose answer was lost can be repeated. */
  runnerToken: string;
  harnessToken: string;
  /** The runner has reached a model proxy in another container. */
  remoteProxy?: boolean;
}

export interface Conflict {
  /** File names are bytes; this holds one in each character. */
  path: string;
  /** `mode object stage`, as git's index lists the sides. */
  stages: string[];
  /** The sides stand in the file between conflict markers. */
  marked?: boolean;
}

/** A commit that holds a run's work at one moment. */
export interface Snapshot {
  id: string;
  head: string;
  conflicts: Conflict[];
}

/** A snapshot whose pack has been uploaded under its id. */
export interface NewSnapshot extends Snapshot {
  /** The snapshot that it builds on. */
  parentId?: string;
}

export interface Message {
  seq: number;
  /** An `instruction` is a person's or a parent's. `resume` is the result that a suspended run waited for. */
  kind: 'instruction' | 'resume';
  text: string;
}

export interface Conversation {
  /** The harness's own name for it. Absent until there is one to resume. */
  id?: string;
  /** Whose it is. Releases before 0.2.0 did not say. */
  harness?: string;
  /** The last message that is in it. The prompt is message 0. */
  heard: number;
  failedChecks: number;
  /** An archive of the harness's `conversationPaths`. */
  blobId?: string;
}

/** A turn that another is about to follow. A fork can start from its files, and from the conversation as then saved. */
export interface TurnReport extends Pick<Outcome, 'summary' | 'reason'> {
  key: string;
  /** Absent if the files are those of the run's newest snapshot. It never joins the run's own history. */
  snapshot?: NewSnapshot;
}

/** How a step before this one ended. */
export interface Input {
  runId: string;
  status: RunStatus;
  summary?: string;
  output?: unknown;
}

/** Raised when a runner comes to need something of a gateway that older ones do not give. */
export const PROTOCOL = 2;

/** The fields of a run's definition that its runner gets as they are. */
export const RUNNER_FIELDS = [
  'cwd',
  'effort',
  'setup',
  'setupCache',
  'services',
  'copy',
  'image',
  'packages',
  'check',
  'env',
  'allow',
  'gates',
  'alsoCommits',
  'tools',
  'readOnly',
] as const;

export interface LaunchSpec extends HarnessSpec, Pick<StepDefinition, (typeof RUNNER_FIELDS)[number]> {
  protocol?: number;
  label: string;
  /** Variables that tell its commands which run this is. */
  identity: Record<string, string>;
  prompt?: string;
  /** The prompt of the run that it continues, for an agent that no longer has that conversation. */
  earlierTask?: string;
  isSession: boolean;
  /** The attempt opens a terminal for this person. Without `hasTask`, the run was made for that alone. */
  takeover?: { by: string; hasTask: boolean };
  /** A person has had the workspace since the agent last did. */
  followsTakeover?: boolean;
  /** Another agent could go on if this one's model cannot be had. */
  hasFallback?: boolean;
  /** The end of the transcript so far, in a run that has gone on with a fallback. */
  handover?: string;
  /** How the steps that it comes after ended. */
  briefing: string;
  /** The same in full, by step name. */
  inputs: Record<string, Input>;
  messages: Message[];
  conversation?: Conversation;
  /** Absent if the run has the public internet. */
  network?: NetworkSpec;
  /** Of a run whose network should be closed. */
  whyNetworkIsOpen?: string;
  checkAttempts: number;
  setupSeconds: number;
  checkSeconds: number;
  outputSchema?: object;
  /** Globs of paths to put back for the verdict, and the commit to take them from. */
  protect?: { globs: string[]; commit: string }[];
  /** The harness has succeeded in an earlier attempt, which then had to wait for its children. */
  finished?: Pick<Outcome, 'summary' | 'answer' | 'output'>;
  secrets: Record<string, string>;
  /** The files of `copy`, or of its gates' `copy`. */
  copies?: CopiedFile[];
  /** Its work could hold a secret, so the plane is to search it. */
  searchesSecrets?: boolean;
  repo?: RepoSpec;
  base: string;
  /** The commit that the run started from. Default: the base. */
  start?: string;
  /** Where its work stands; absent at the base. */
  snapshot?: Snapshot;
  /** Newer than `snapshot`. It is where a workspace starts from if the files are gone. */
  checkpoint?: Snapshot;
  /** Only for a model proxy in the runner's own process. */
  ledgerToken?: string;
  /** Active time left. */
  deadlineMs?: number;
  /** Only upload the work that an earlier attempt left. */
  salvage: boolean;
  /** How the attempt before this one ended. */
  previous?: AttemptEndKind;
  log: LogCursor;
  limits: Limits;
  /** The plane wants to hear of its `phases`. */
  traced?: boolean;
}

/** What a model proxy needs of a launch. */
export type ProxySpec = Pick<
  LaunchSpec,
  'harness' | 'model' | 'prices' | 'limits' | 'loginMounts' | 'awsRegion' | 'agentcore' | 'ledgerToken'
> & {
  network?: Pick<NetworkSpec, 'hosts'>;
  /** In a closed pod: the egress proxy's URL, with a ticket that the agent's container never gets. */
  egress?: string;
};

export const MAX_PHASES = 200;

/** A part of an attempt, by the runner's clock. */
export interface Phase {
  name: string;
  startedAt: number;
  endedAt: number;
  failed: boolean;
}

/** How far into a runner's spool file the plane has stored. */
export interface LogCursor {
  spool: string;
  offset: number;
}

export interface LogBatch {
  spool: string;
  from: number;
  to: number;
  lines: Omit<LogLine, 'seq'>[];
  /** The runner records events, so a line that has none is plain output. */
  hasEvents?: boolean;
  /** Spent within this part of the spool. Only the spools of releases before 0.2.0 hold usage. */
  usage?: Usage;
}

export interface CommandOutput {
  code: number;
  stdout: string;
  stderr: string;
}

/** What the plane can ask of a live runner, and what it gets back. */
export interface RunnerRequests {
  /** Upload the work as it stands. */
  snapshot: { argument: null; reply: null };
  /** Move the workspace to a merge. Replies false if `from` is no longer its newest snapshot. */
  adopt: { argument: { from?: string; to: Snapshot }; reply: boolean };
  /** Replies whether that is the end. If not, there is a check to pass, and the agent may be resumed. */
  exit: { argument: { status: 'succeeded' | 'failed'; summary?: string; output?: string }; reply: boolean };
  /** Replies whether it will. */
  suspend: { argument: Outcome; reply: boolean };
  instruct: { argument: Message; reply: null };
  /** Run git or jj in the workspace. */
  vcs: { argument: { argv: string[]; env?: Record<string, string> }; reply: CommandOutput };
}

export type RunnerRequest = {
  [Kind in keyof RunnerRequests]: { id: number; kind: Kind; argument: RunnerRequests[Kind]['argument'] };
}[keyof RunnerRequests];

export type RunnerReply = { value: unknown } | { error: string };

export interface Orders {
  stop: boolean;
  requests: RunnerRequest[];
}

export interface Outcome {
  kind: AttemptEndKind;
  summary?: string;
  reason?: string;
  /** All of the text that the summary is cut from, in a run that keeps it. */
  answer?: string;
  /** The step's value, as JSON. */
  output?: string;
  /** With `suspended` and `waiting`: the runs, or the question, that it waits for. */
  waitFor?: string[];
  questionId?: number;
  /** With `waiting`: the harness has succeeded, and only the work of those children is still to come. With `handed-back`: the person has. */
  finished?: boolean;
  /** With `succeeded`: its check passed on dependencies that a new setup may not give, so that verdict does not count. */
  needsCleanCheck?: boolean;
  warnings?: Warning[];
  /** With `throttled`: how long the model's vendor asked us to wait. With `switched`: how long the next agent must. */
  retryAfterMs?: number;
  /** The fault is the model's or its account's, so a fallback could go on. */
  unavailable?: boolean;
  /** With `failed`: the conversation could not be resumed, so the turn is worth trying afresh. */
  conversationLost?: boolean;
  /** With `failed`: the conversation no longer fits the model, so the next turn must start a new one. */
  contextFull?: boolean;
}

/** What the plane has found in a commit that holds a secret. */
export interface SecretReport {
  /** Those in its files, and in the commits since the run's last snapshot. */
  leaks: Leak[];
  /** The first that one of those commits brought in. */
  oldest?: Leak;
  /** Every file of its history that holds one, with a byte in each character. */
  paths: string[];
}

export interface SideReport {
  /** Commits outside the result, by name, and a snapshot that holds them all. */
  side?: { snapshot: NewSnapshot; heads: Record<string, string> };
  /** What this workspace has reported before is replaced. Another's stays, as its files may be lost. */
  workspaceId?: string;
}

export interface Completion extends Outcome, SideReport {
  snapshot?: NewSnapshot;
  conversation?: Conversation;
  /** Some of the work is only in the workspace. */
  unsaved: boolean;
  phases?: Phase[];
}
