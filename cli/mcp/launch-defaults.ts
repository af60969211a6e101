// Through "metaprompt mcp", a launch that names no repo starts from the checkout that the client was started in.
import { pickFields } from '../../core/runs/definition';
import type { Client } from '../client';
import { register, repositoryOf, type Start } from '../current-repo';
import { git } from '../git';
import type { Arguments } from './messages';

/** By tool, the parts of a start that it takes. */
const LAUNCHES: Record<string, (keyof Start)[]> = {
  run_create: ['repo', 'ref', 'sha', 'cwd'],
  pipeline_run: ['repo', 'ref', 'sha', 'cwd'],
  session_create: ['repo', 'ref', 'sha', 'cwd'],
  coord_handoff: ['repo', 'ref', 'sha', 'cwd'],
  subagent_spawn: ['repo', 'ref', 'cwd'],
  cron_create: ['repo', 'ref', 'cwd'],
};

/** It starts nothing, but has to show the saved pipelines that a launch would find. */
export const PIPELINE_LIST = 'pipeline_list';

export const LAUNCH_DEFAULT =
  'Without "repo", it starts from HEAD of the repository that you are in, so commit what it needs first; with "" it starts empty.';

const NOT_ALLOWED = new Error('only an admin can add this repository to the plane');

export function isLaunch(tool: string): boolean {
  return Object.hasOwn(LAUNCHES, tool);
}

/** The launch's arguments with the checkout filled in, and what the agent should know of that. */
export async function withCheckout(
  client: Client,
  top: string,
  tool: string,
  given: Arguments,
): Promise<{ args: Arguments; note?: string }> {
  const { repo: named, ...args } = given;
  if (named === '') return { args };
  const steps = Array.isArray(given.agents) ? given.agents : [{}];
  if (named !== undefined || steps.every((step) => step?.repo)) return { args: given };

  const without = (why: string): { args: Arguments; note: string } => ({
    args,
    note: `It has an empty workspace, since ${why}. For work on code, name a repo from repo_list.`,
  });
  if (!client.isLocal) return without(`the plane at ${client.url} cannot see this folder`);
  const head = git(['rev-parse', '--verify', '--quiet', 'HEAD']);
  if (!head.ok) return without('this repository has no commit yet');
  const { url, branch } = repositoryOf(top);
  const repo = await register(client, url, NOT_ALLOWED).catch((error) =>
    error === NOT_ALLOWED ? undefined : Promise.reject(error),
  );
  if (!repo) return without(NOT_ALLOWED.message);

  const isFromHead = !args.ref && !args.sha;
  const folder = git(['rev-parse', '--show-prefix']).out.replace(/\/$/, '');
  const cwd = folder && git(['cat-file', '-t', `${head.out}:${folder}`]).out === 'tree' ? folder : undefined;
  const start: Start = { repo, ref: branch, sha: isFromHead ? head.out : undefined, cwd };
  const filled: Arguments = { ...pickFields(start, LAUNCHES[tool] ?? ['repo', 'ref', 'sha']), ...args };
  const isDirty = isFromHead && !!git(['--no-optional-locks', 'status', '--porcelain']).out;
  const where = `It works on ${top}, as the repo "${repo}"${filled.cwd ? `, in ${filled.cwd}` : ''}.`;
  return { args: filled, note: isDirty ? `${where} It has HEAD, without your uncommitted changes.` : where };
}
