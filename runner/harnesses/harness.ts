import type { HarnessFacts } from '../../core/harnesses/harnesses';
import type { Outbound } from '../../core/host/outbound';
import type { LaunchSpec, Outcome } from '../../core/protocol/runner';
import type { ReportSecrets } from '../attempt/held-secrets';
import type { RunLog } from '../logs/run-log';
import type { Handler } from '../mcp/child-server';
import type { RunNetwork } from '../network';
import type { Command, RunningCommand } from '../processes';
import type { ModelProxy, Shortage } from '../proxy/contract';
import type { Paths } from '../sandbox/sandbox';
import type { GitShell } from '../workspace/git-shell';
import type { Files } from './shared/files';

/** What a harness gets to do one piece of work. An attempt can have several, one after another. */
export interface Turn extends HarnessContext {
  /** For an agent, this includes what it is told of earlier steps and of conflicts. With `resume`, only what is new. */
  prompt: string;
  /** The person's own words, if the prompt starts with them. */
  task?: string;
  /** The conversation to go on with. The harness's `conversationPaths` are as that turn left them. */
  resume?: string;
  /** With `resume`: what that conversation was told before, for a harness that cannot know whether it is kept. */
  recap?: Pick<Turn, 'prompt' | 'task'>;
  /** To be called as soon as the conversation has an id and can be resumed. */
  remember(conversationId: string): void;
  /**
   * For a harness that can hand a message to its running agent. `deliver` returns false if it is too
   * late. What is not delivered becomes the prompt of another turn.
   */
  acceptInstructions(deliver: (text: string) => boolean | Promise<boolean>): void;
}

export interface UnpackedBundle {
  /** As commands see it. */
  folder: string;
  /** The text of each, by its name. */
  skills: Map<string, string>;
  commands: Map<string, string>;
  /** What it adds to the system text. */
  texts: string[];
}

/** What stays the same through an attempt. */
export interface HarnessContext {
  spec: LaunchSpec;
  bundle?: UnpackedBundle;
  /** The variables that setup has exported, once it has run. */
  exported?: Record<string, string>;
  /** The harness's program, and any arguments that go before ours. */
  command: string[];
  /** A Node.js that starts in the sandbox. */
  node: string;
  /** Where the sandbox has an agent's CLI, if it does. */
  findCli(name: string): string | undefined;
  /** Has the plane keep real keys and logins out of the run's results. */
  reportSecrets: ReportSecrets;
  /** As its commands see them. */
  paths: Paths;
  /** Where the harness starts: the workspace, or the step's `cwd` in it. */
  cwd: string;
  /** The child MCP. Its bearer token is in the variable METAPROMPT_RUN_TOKEN. */
  mcpUrl: string;
  /** That token. */
  token: string;
  /** The run's MCP servers by name, the child MCP among them. All take that token. */
  mcpServers: Record<string, string>;
  /** Where commands see those of `localAuth.mounts` that do not hold the harness's login. */
  loginFolders: { path: string; mountPath: string }[];
  /** Runs the runner's own scripts in the sandbox. Anything that writes to the home or workspace goes through it. */
  shell: GitShell;
  /** The runner's own way out, under the sandbox's rules. */
  outbound: Outbound;
  /** Where commands can connect. */
  network: RunNetwork;
  /** Answers requests from commands, at and below the URL that it returns. With `atRoot`, also at any path that nothing else has. */
  serve(handler: Handler, atRoot?: boolean): { url: string; close(): void };
  proxy: ModelProxy;
  /** Tells the attempt that no budget could be reserved. Returns whether its commands are being ended for that. */
  outOfBudget(shortage: Shortage): boolean;
  /** Whether a command awaits an answer of the plane's, as in `job.wait` or `self.ask`. */
  isCallingPlane(): boolean;
  log: RunLog;
  /** Aborts when the attempt is stopped. Commands are ended without the harness's help. */
  signal: AbortSignal;
  /** Runs a command in the sandbox, with the run's environment and `env`. A turn's commands start in `cwd`. */
  start(argv: readonly string[], options?: Partial<Omit<Command, 'argv'>>): RunningCommand;
  /** Writes a file that commands can read but not change, and returns its path. */
  share(name: string, content: string): string;
  /** Calls a tool as this run. */
  call<Value>(tool: string, args: object): Promise<Value>;
}

/** If the turn was stopped, what it returns is ignored. */
export type Harness = (turn: Turn) => Promise<Outcome>;

/** A command for a person's terminal. `env` goes on top of the run's. */
export interface Interactive {
  argv: string[];
  env: Record<string, string>;
}

export interface Adapter {
  run: Harness;
  /** Its CLI reads a prompt such as `/fix 12` itself. Any other is given the command's text. */
  runsCommands?: boolean;
  /** Files that the CLI needs in the workspace, or below `~/`. */
  files?(context: HarnessContext): Promise<Files>;
  /** It passes the run's `effort` on to its CLI. */
  setsEffort?: boolean;
  /** `resume` is the conversation to open. */
  interactive?(context: HarnessContext, resume?: string): Promise<Interactive>;
}

export interface BuiltIn extends Adapter {
  /** What the plane must know of it. It cannot import this folder, so `make docs` copies them to `core/`. */
  facts: HarnessFacts;
}
