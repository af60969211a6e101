import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { dollars } from '../../../core/budgets/cost';
import { builtInHarness } from '../../../core/harnesses/harnesses';
import type { Network } from '../../../core/network/network';
import { parseOrRefuse } from '../../../core/schema';
import { turnPrompt } from '../../../core/swarms/prompt';
import { defaultBranchOf, roleOfAgent } from '../../../core/swarms/rules';
import { type SwarmRequest, swarmArguments } from '../../../core/swarms/swarm';
import { PROGRESS_FILE, TASKS_FOLDER } from '../../../core/swarms/task-claims';
import type { SwarmView } from '../../../core/swarms/view';
import { listed } from '../../../core/text';
import { Client, type ClientOptions } from '../../client';
import { register, repositoryOf } from '../../current-repo';
import { git, repoTop } from '../../git';
import { facts, note, result, table } from '../../output';
import { isMetaMorphState, makeFirstCommit } from '../../swarm/checkout';
import { swarmOfProject } from '../../swarm/find';
import { PROMPT_FILE, requireProject, SETTINGS_FILE } from '../../swarm/folder';
import { agentRolesOf, endTimeOf, readSettings, readTemplate, readText } from '../../swarm/settings';
import { printTurns } from './logs';
import { stopAndReport } from './swarm';

interface StartFlags extends ClientOptions {
  agents?: number;
  model?: string;
  harness?: string;
  role?: string;
  repo?: string;
  branch?: string;
  budget?: number;
  network?: Network;
  until?: string;
  done?: string;
  maxTurns?: number;
  dryRun?: boolean;
}

type Request = Omit<SwarmRequest, 'repo'> & { repo?: string; checks: string[] };

/** The arguments of swarm.start, from the project's files and the flags, which win over them. */
function requestOf(folder: string, flags: StartFlags): Request {
  const settings = readSettings(folder);
  const { project, agents, docker, testing, notifications, git: author, swarm } = settings;
  const until = flags.until ?? swarm.until;
  const request = {
    ...project,
    folder,
    repo: flags.repo ?? swarm.repo,
    branch: flags.branch ?? swarm.branch ?? defaultBranchOf(project.name),
    count: flags.agents ?? agents.count,
    roles: agentRolesOf(settings, flags),
    prompt: readTemplate(folder),
    checks: [testing.fast_command, testing.command].flatMap((check) => check ?? []),
    checkSeconds: testing.timeout_seconds,
    done: flags.done ?? swarm.done,
    setup: swarm.setup,
    network: flags.network ?? swarm.network,
    protect: swarm.protect,
    allow: swarm.allow,
    image: docker.image,
    packages: docker.extra_packages?.length ? docker.extra_packages : undefined,
    author: { name: author.author_name, email: author.author_email },
    webhookUrl: notifications.webhook_url,
    budgetUsd: flags.budget ?? swarm.budget_usd,
    endAt: until === undefined ? undefined : endTimeOf(until, Date.now()),
    maxTurns: flags.maxTurns ?? swarm.max_turns,
    backoffSeconds: swarm.backoff_seconds,
    pauseAfter: swarm.pause_after,
    keepTurns: swarm.keep_turns,
  };
  parseOrRefuse(swarmArguments.partial({ repo: true }), request);
  return request;
}

function agentsOf({ count, roles }: Request): { id: number; role: string; harness: string; model?: string }[] {
  return Array.from({ length: count }, (_, index) => ({ id: index + 1, ...roleOfAgent(roles, index + 1) }));
}

function describeRequest(request: Request): string {
  const { branch, checks, done, budgetUsd, endAt, image, packages, maxTurns } = request;
  const plan = {
    branch,
    checks: checks.join(', then '),
    done,
    budget: budgetUsd && dollars(budgetUsd),
    until: endAt && new Date(endAt).toISOString(),
    turns: maxTurns,
    image,
    packages: packages?.join(', '),
  };
  const agents = agentsOf(request).map(({ id, role, harness, model }) => [
    `agent-${id}`,
    role,
    harness,
    model ?? 'default',
  ]);
  return [table([['AGENT', 'ROLE', 'HARNESS', 'MODEL'], ...agents]), facts(plan)].join('\n\n');
}

/** Makes the user's own checkout a repo of the plane, and returns where in it the swarm starts. */
async function registerCheckout(client: Client, folder: string): Promise<Pick<SwarmRequest, 'repo' | 'ref' | 'sha'>> {
  if (!client.isLocal)
    throw new Error(`the plane at ${client.url} cannot see this folder; name one of its repos with --repo`);
  const top = repoTop();
  if (!top) throw new Error('this folder is not a git repository; run "git init", or name a repo with --repo');
  if (top !== folder) throw new Error(`${SETTINGS_FILE} must be at the top of the repository, ${top}; move it there`);
  process.chdir(top);
  if (!git(['rev-parse', '--verify', '--quiet', 'HEAD']).ok) makeFirstCommit();
  const denied = new Error('only an admin can add this repository to the plane; name one that it has with --repo');
  const repo = await register(client, repositoryOf(top).url, denied);

  const uncommitted = git(['--no-optional-locks', 'status', '--porcelain', '-z', '--no-renames'])
    .out.split('\0')
    .map((entry) => entry.slice(3));
  const unseen = uncommitted.filter(
    (path) =>
      !['', SETTINGS_FILE, PROMPT_FILE, PROGRESS_FILE, `${TASKS_FOLDER}/`].includes(path) && !isMetaMorphState(path),
  );
  if (unseen.length) note(`The swarm starts from HEAD, without your uncommitted changes in ${listed(unseen)}.`);
  const ref = git(['symbolic-ref', '--quiet', 'HEAD']).out.replace('refs/heads/', '') || undefined;
  return { repo, ref, sha: git(['rev-parse', 'HEAD']).out };
}

async function startInProject(client: Client, folder: string, request: Request): Promise<SwarmView> {
  const earlier = await swarmOfProject(client, folder);
  if (earlier && !earlier.endedAt)
    throw new Error(
      `this project's swarm, ${earlier.id}, is ${earlier.status}; see "metaprompt swarm status", or stop it`,
    );
  const notes = join(folder, PROGRESS_FILE);
  const progress = existsSync(notes) ? readText(notes, true) : undefined;
  const origin = request.repo ? { repo: request.repo } : await registerCheckout(client, folder);
  const swarm = await client.call('swarm.start', { ...request, progress, ...origin });
  if (request.checks.length === 0)
    note(`No testing.command is set in ${SETTINGS_FILE}, so only a check of the repo's own guards the branch.`);
  return swarm;
}

export async function start(flags: StartFlags): Promise<void> {
  const folder = requireProject();
  const request = requestOf(folder, flags);
  if (flags.dryRun) {
    const { prompt: _, webhookUrl, folder: __, roles: ___, ...shown } = request;
    return result(
      { dryRun: true, ...shown, webhook: !!webhookUrl, agents: agentsOf(request) },
      describeRequest(request),
    );
  }
  const swarm = await startInProject(new Client(flags), folder, request);
  result(swarm, `Started ${swarm.id}.\n\n${describeRequest({ ...request, image: swarm.image })}`);
  note('Follow it with "metaprompt swarm status" and "metaprompt swarm logs 1 -f".');
}

/** Runs one agent in the foreground. */
export async function run(flags: StartFlags & { once?: boolean }): Promise<void> {
  const folder = requireProject();
  const request = requestOf(folder, { ...flags, agents: 1, maxTurns: flags.once ? 1 : undefined });
  const client = new Client(flags);
  const swarm = await startInProject(client, folder, request);
  process.once('SIGINT', () => {
    note('Stopping the swarm.');
    process.exitCode = 130;
    client.call('swarm.stop', { swarmId: swarm.id }).catch(() => process.exit());
  });
  const last = await printTurns(client, swarm.id, 1, { follow: true });
  await stopAndReport(client, swarm);
  if (!flags.once) return;
  const turn = last ? await client.call('run.get', { runId: last }) : undefined;
  if (turn?.status !== 'succeeded') process.exitCode ||= 1;
}

export function prompt(flags: { agent: number }): void {
  const { name: project, description, roles, checks, prompt: template } = requestOf(requireProject(), {});
  const role = roleOfAgent(roles, flags.agent);
  const briefing = { project, description, agent: flags.agent, role, checks, notes: [] };
  const text = turnPrompt(template, briefing, builtInHarness(role.harness)?.agent ?? true);
  result({ agent: flags.agent, ...role, prompt: text }, text);
}
