import type { Command } from 'commander';

/** The commands in the order of the help text. */
export const GROUPS: Record<string, string[]> = {
  'Start work': ['init', 'run', 'pipeline', 'pipelines', 'swarm', 'cron', 'session', 'attach'],
  'Follow it': ['status', 'ls', 'show', 'watch', 'logs', 'open', 'approvals'],
  'Steer it': ['approve', 'reject', 'instruct', 'followup', 'fork', 'takeover', 'retry', 'rerun', 'budget', 'kill'],
  'Take the result': ['diff', 'review', 'reviews', 'apply', 'land', 'queue', 'dequeue', 'pr', 'dismiss'],
  Subagents: ['spawn', 'subagents', 'get', 'cap', 'promote'],
  'Connect other things': ['login', 'connect', 'mcp', 'call', 'memory', 'triggers', 'webhook', 'notify', 'completion'],
  'Operate a plane': [
    'up',
    'down',
    'service',
    'doctor',
    'token',
    'audit',
    'gc',
    'backup',
    'restore',
    'temporal',
    'install-tools',
  ],
};

export function groupCommands(program: Command): void {
  program.commandsGroup('Help:').helpCommand('help [command]', "Show a command's options and an example.");
  const order = Object.values(GROUPS).flat();
  const placeOf = (command: Command): number => order.indexOf(command.name());
  (program.commands as Command[]).sort((a, b) => placeOf(a) - placeOf(b));
  for (const command of program.commands)
    command.helpGroup(`${Object.keys(GROUPS).find((title) => GROUPS[title]?.includes(command.name())) ?? 'More'}:`);
}
