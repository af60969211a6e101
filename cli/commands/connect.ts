import { chmodSync, existsSync, readFileSync, realpathSync, rmSync, statSync } from 'node:fs';
import { messageOf } from '../../core/errors';
import type { ToolChoice } from '../../core/harnesses/tool-choice';
import { writeDurably } from '../../core/host/durable';
import { readIfPresent } from '../../core/host/files';
import { Home } from '../../core/host/home';
import { CallError } from '../../core/protocol/call-error';
import { unknownName } from '../../core/suggest';
import { decodeText } from '../../core/text';
import { AGENT_CONFIGS } from '../agent-configs';
import { Client, type ClientOptions } from '../client';
import { UsageError } from '../errors';
import { note, result } from '../output';

export async function connect(
  given: string,
  flags: ClientOptions & { remove?: boolean; tools?: ToolChoice },
): Promise<void> {
  const agent = given === 'claude-code' ? 'claude' : given;
  const config = Object.hasOwn(AGENT_CONFIGS, agent) ? AGENT_CONFIGS[agent] : undefined;
  if (!config) throw new UsageError(unknownName('agent', agent, Object.keys(AGENT_CONFIGS)));
  const home = new Home(flags.home);
  const tokenFile = home.path('connections', `${agent}.token`);
  const named = config.file(process.env);
  // A link into a folder of dotfiles stays a link.
  const file = existsSync(named) ? realpathSync(named) : named;

  const client = flags.remove ? undefined : await checkedClient(flags);
  // The home's own plane is found through the home, so that its port and token may change.
  const isOwn = client?.token === readIfPresent(home.tokenFile)?.trim();
  const atHome = client?.url === readIfPresent(home.urlFile)?.trim();
  const argv = client && [
    ...[process.execPath, realpathSync(process.argv[1] as string), 'mcp'],
    ...(atHome ? ['--home', home.root] : ['--url', client.url]),
    ...(isOwn && atHome ? [] : ['--token-file', tokenFile]),
    ...(flags.tools ? ['--tools', String(flags.tools)] : []),
  ];

  const before = existsSync(file) ? decodeText(file, readFileSync(file), { keepBom: true }) : '';
  const bom = before.startsWith('\ufeff') ? '\ufeff' : '';
  let after: string;
  try {
    after = bom + config.edit(before.slice(bom.length), argv);
  } catch (error) {
    throw new Error(`cannot edit ${file} (${messageOf(error)}); mend it and try again. Nothing was changed.`);
  }
  if (client && argv?.includes(tokenFile)) writeDurably(tokenFile, client.token);
  else rmSync(tokenFile, { force: true });
  if (after.trim() !== before.trim()) {
    const mode = statSync(file, { throwIfNoEntry: false })?.mode;
    writeDurably(file, after);
    if (mode) chmodSync(file, mode);
  }
  result(
    { agent, file, connected: !!client },
    client
      ? `Added the MCP server "metaprompt" to ${file}. Restart ${agent}${flags.tools === 'none' ? '' : ', and ask it to use pipeline_run'}.`
      : `Removed the MCP server "metaprompt" from ${file}.`,
  );
}

async function checkedClient(flags: ClientOptions): Promise<Client> {
  const client = new Client(flags);
  await client.call('harness.list').catch((error) => {
    if (error instanceof CallError) throw error;
    note(`warning: ${messageOf(error)}`);
  });
  return client;
}
