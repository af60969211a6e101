// A client asks its user about a tool by its name. So a person who has allowed `tool.call` has allowed none of these.
import type { Tool } from './tool';

/** Tools that approve, land, delete for good, or change budgets, tokens or access. */
export const OWN_NAMES = [
  ...['run.approve', 'run.reject'],
  ...['repo.land', 'gh.pr.merge', 'jj.git.push', 'swarm.start'],
  ...['run.budget', 'swarm.resume'],
  ...['token.create', 'token.revoke', 'app.cred.mint', 'vcs.cred.mint', 'jj.git.fetch'],
  ...['run.share', 'run.unshare', 'party.add', 'repo.add', 'repo.allowCopy', 'webhook.add'],
  'plane.gc',
];

/** The argument with which another tool would do one of those things. For work that lands, see `Call.noLanding`. */
export function argumentForOwnName(tool: Tool, args: Record<string, unknown>): string | undefined {
  // Beside a run's id, a budget takes what continues that run off the budget that it would share.
  if (args.runId && args.budgetUsd !== undefined) return 'budgetUsd';
  return tool.name === 'gh.pr.review' ? ['event', 'action'].find((name) => args[name] === 'APPROVE') : undefined;
}
