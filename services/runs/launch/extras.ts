import { canUse, isListed } from '../../../core/access/callers';
import type { Config } from '../../../core/config';
import type { ArgumentPath } from '../../../core/errors';
import type { HarnessFacts } from '../../../core/harnesses/harnesses';
import { isFromCatalogue } from '../../../core/harnesses/mcp-command';
import { prefixText, systemTextFor } from '../../../core/harnesses/system-text';
import { sha256 } from '../../../core/host/ids';
import type { Asset, McpServer, Skill, StepDefinition } from '../../../core/runs/definition';
import type { StepArguments } from '../../../core/runs/launch';
import { refusalAt } from '../../../core/schema';
import { pick } from '../../access/pick';
import type { Call } from '../../context';
import { mcpCatalogueOf } from '../harness-spec';

/** Where in the call a field's value came from: its step, or the defaults. */
export type PathOf = (field: keyof StepArguments) => ArgumentPath;

export function resolveAssets({ caller, config }: Call, step: StepArguments, pathOf: PathOf): Asset[] {
  const inherited = caller.run?.definition.assets ?? [];
  const allowed = ({ name, readers }: { name: string; readers: string[] }): boolean =>
    isListed(caller, readers) || inherited.some((asset) => asset.name === name);
  if (!step.assets) return inherited;
  return [...new Set(step.assets)].map((wanted) => {
    const { name, volume, mountPath } = pick('asset', wanted, config.assets, allowed, pathOf('assets'));
    return { name, volume, mountPath };
  });
}

type Prefix = Pick<StepDefinition, 'config' | 'skills' | 'mcpServers' | 'prefixHash' | 'cacheHint'>;

/** Skills and MCP servers, and the hash of the part of the prompt that they leave unchanged between runs. */
export function resolvePrefix(
  call: Call,
  harness: HarnessFacts | undefined,
  step: StepArguments,
  pathOf: PathOf,
  forSession = false,
): Prefix {
  const { skills = [], mcpServers = [] } = step;
  refuseRepeats(skills, pathOf('skills'));
  refuseRepeats(mcpServers, pathOf('mcpServers'));
  if (harness?.name === 'agentcore') refuseCommands(call.config, mcpServers, pathOf('mcpServers'));
  const resolved = skills.map((skill, index) => resolveSkill(call, skill, [...pathOf('skills'), index]));
  const catalogued = {
    skills: resolved.filter((_, index) => !skills[index]?.url && !skills[index]?.content),
    servers: mcpServers.filter(isFromCatalogue),
  };
  const hints = {
    'inline-skill': skills.some(({ content }) => content),
    'inline-mcp': !mcpServers.every(isFromCatalogue),
    'url-skill': skills.some(({ url }) => url),
  };
  return {
    config: step.config,
    skills: resolved,
    mcpServers: mcpServers.map((server, index) =>
      resolveServer(call, server, [...pathOf('mcpServers'), index], forSession && !call.caller.run),
    ),
    prefixHash: sha256(
      prefixText(harness?.systemText ?? systemTextFor(step.tools), catalogued.skills, catalogued.servers, step.config),
    ).slice(0, 16),
    cacheHint: Object.entries(hints).find(([, applies]) => applies)?.[0],
  };
}

function refuseRepeats(entries: readonly { name: string }[], path: ArgumentPath): void {
  const index = entries.findIndex((entry, position) => entries.findIndex(({ name }) => name === entry.name) < position);
  if (index >= 0) throw refusalAt([...path, index], `"${entries[index]?.name}" is named twice`);
}

function refuseCommands(config: Config, servers: readonly McpServer[], path: ArgumentPath): void {
  const hasCommand = ({ name }: McpServer): boolean =>
    config.mcpServers.some((entry) => entry.name === name && entry.command);
  const index = servers.findIndex((server) => server.command || (isFromCatalogue(server) && hasCommand(server)));
  if (index >= 0)
    throw refusalAt([...path, index], 'agentcore runs in AWS and cannot start a command; give it a server with a url');
}

function resolveSkill({ caller, config }: Call, skill: Skill, path: ArgumentPath): Skill {
  const { name, url } = skill;
  if (url && !skill.content) return { name, url };
  const content = skill.content || pick('skill', name, config.skills, (entry) => canUse(caller, entry), path).content;
  const { maxSkillBytes } = config.limits;
  if (Buffer.byteLength(content) > maxSkillBytes)
    throw refusalAt(path, `skill "${name}" is over the limit of ${maxSkillBytes} bytes`);
  return { name, content };
}

/** A server from the catalogue is stored by name alone. Only such servers may have private addresses. */
function resolveServer({ caller, config }: Call, server: McpServer, path: ArgumentPath, isParent: boolean): McpServer {
  const { name, url, secretRef } = server;
  const catalogue = mcpCatalogueOf(config);
  const parentOnly = catalogue.some((entry) => entry.parentOnly && (entry.name === name || (url && entry.url === url)));
  if (!isParent && (name === 'clanker' || parentOnly))
    throw refusalAt(path, `MCP "${name}" is parent-only: only a person's session can have it`);
  if (name === 'plane') throw refusalAt(path, 'every run has the MCP server "plane" already; choose another name');
  if (isFromCatalogue(server)) {
    if (secretRef) throw refusalAt([...path, 'secretRef'], 'needs a url beside it; the catalogue has its own secrets');
    return { name: pick('MCP server', name, catalogue, (entry) => canUse(caller, entry), path).name };
  }
  if (secretRef) {
    const own = caller.run?.definition;
    const mayUse = (secret: Config['secrets'][number]): boolean =>
      own
        ? own.secrets.includes(secret.name) ||
          own.mcpServers.some((held) => held.url === url && held.secretRef === secret.name)
        : canUse(caller, secret);
    pick('secret', secretRef, config.secrets, mayUse, [...path, 'secretRef']);
  }
  return server;
}
