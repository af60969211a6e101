import { shellQuote } from '../../../core/text';
import { outputOf } from '../../logs/command-output';
import type { HarnessContext } from '../harness';

const SHELLS_OWN = ['PWD', 'OLDPWD', 'SHLVL', '_'];

export interface StdioServer {
  command: string;
  args: string[];
}

/**
 * The run's servers that have a `command`, by name, each in the form that `entryOf` gives it. The CLI is handed a
 * script, since every CLI expands variables in a server's words by rules of its own.
 */
export function commandServers<Entry>(
  context: HarnessContext,
  entryOf: (server: StdioServer) => Entry,
): Record<string, Entry> {
  const entries = (context.spec.mcpCommands ?? []).map(({ name, command, args = [], env = {} }) => {
    const exports = Object.entries(env).map(([variable, value]) => `export ${variable}=${shellQuote(value)}\n`);
    const script = `${exports.join('')}exec ${[command, ...args].map(shellQuote).join(' ')}\n`;
    return [name, entryOf({ command: '/bin/sh', args: [context.share(`mcp-${name}.sh`, script)] })];
  });
  return Object.fromEntries(entries);
}

/** The names of the run's variables, for a CLI that gives a server only those that it is told to. */
export async function runVariableNames(context: HarnessContext): Promise<string[]> {
  const argv = [context.node, '-p', 'Object.keys(process.env).join(" ")'];
  const { stdout } = await outputOf(context, argv, { env: { NODE_OPTIONS: '' }, maxBytes: 1 << 16, timeoutMs: 60_000 });
  return stdout.split(/\s/).filter((name) => /^[A-Za-z_]\w*$/.test(name) && !SHELLS_OWN.includes(name));
}

export function didNotStart(server: string, cause: string): string {
  return `the MCP server ${server} did not start, so the agent lacks its tools: ${cause}`;
}
