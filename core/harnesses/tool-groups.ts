import { Refusal } from '../errors';
import { unknownName } from '../suggest';

/** A tool's group is its name up to the first dot. */
export const TOOL_GROUPS = [
  ...['app', 'asset', 'audit', 'bundle', 'coord', 'cron', 'gh', 'harness', 'jj', 'job', 'mcp', 'memory', 'model'],
  ...['party', 'pipeline', 'plane', 'pr', 'repo', 'run', 'self', 'session', 'skill', 'spend', 'subagent', 'swarm'],
  ...['task', 'token', 'tool', 'trigger', 'vcs', 'webhook'],
];

export function groupOf(toolName: string): string {
  return toolName.replace(/\..*/, '');
}

/** A choice of tools as a flag or a URL gives it: "all", "none", or groups with commas between them. */
export function parseToolChoice(text: string): 'all' | 'none' | string[] {
  if (text === 'all' || text === 'none') return text;
  const groups = text.split(',').map((group) => group.trim());
  const unknown = groups.find((group) => !TOOL_GROUPS.includes(group));
  if (unknown === undefined) return [...new Set(groups)];
  if (unknown === 'all' || unknown === 'none') throw new Refusal(400, `"${unknown}" cannot go with groups of tools`);
  throw new Refusal(400, unknownName('group of tools', unknown, TOOL_GROUPS));
}
