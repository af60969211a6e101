import type { Config } from '../../core/config';
import { Refusal } from '../../core/errors';
import { bedrockRegionOf } from '../../core/harnesses/bedrock-profiles';
import { harnessOfRun } from '../../core/harnesses/harness-of-run';
import type { HarnessSpec, McpCommand, McpTarget } from '../../core/harnesses/harness-spec';
import { loginMountsOf } from '../../core/harnesses/harnesses';
import { isFromCatalogue } from '../../core/harnesses/mcp-command';
import { prefixText, systemTextFor } from '../../core/harnesses/system-text';
import type { McpServer } from '../../core/runs/definition';
import type { RunRecord } from '../../core/runs/run';
import { secretValues } from './secrets';

const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);

export function mcpCatalogueOf({ mcpServers, agentcore }: Config): Config['mcpServers'] {
  const context = agentcore.enabled && agentcore.gatewayUrl;
  const all: Config['mcpServers'] = [
    ...mcpServers,
    ...(context ? [{ name: agentcore.gatewayName, url: context }] : []),
  ];
  return all.map((server) => (server.name === 'clanker' ? { ...server, parentOnly: true } : server));
}

/** A `Refusal` from here fails the run with its message. */
export function harnessSpecOf(config: Config, run: RunRecord): HarnessSpec {
  const harness = harnessOfRun(config, run);
  if (!harness) throw new Refusal(409, `harness "${run.harness}" is not in this gateway's config`);
  const { model, skills } = run.definition;
  const systemText = harness.systemText ?? systemTextFor(run.definition.tools);
  const servers = run.definition.mcpServers.map((server) => targetOf(config, server)).sort(byName);
  const mcpServers = servers.filter((server) => 'url' in server);
  const cataloguedSkills = skills.filter(({ name, content }) =>
    config.skills.some((entry) => entry.name === name && entry.content === content),
  );
  return {
    harness,
    model,
    systemText,
    prefixText: prefixText(
      systemText,
      cataloguedSkills,
      run.definition.mcpServers.filter(isFromCatalogue),
      run.definition.config,
    ),
    config: run.definition.config,
    keepsAnswer: !!run.delivery.subagent,
    skills: [...skills].sort(byName),
    mcpServers,
    mcpCommands: servers.filter((server) => 'command' in server),
    allowHosts: config.sandbox.allowHosts,
    timeouts: { ...config.harnessTimeouts, ...harness.timeouts },
    prices: config.prices,
    loginMounts: loginMountsOf(config, harness.name),
    awsRegion: bedrockRegionOf(config),
    agentcore: harness.name === 'agentcore' ? config.agentcore : undefined,
    masked: mcpServers.flatMap(({ secret }) => secret ?? []),
  };
}

function targetOf(config: Config, server: McpServer): McpTarget | McpCommand {
  const { name } = server;
  const entry = isFromCatalogue(server) ? mcpCatalogueOf(config).find((each) => each.name === name) : server;
  const { url, secretRef, command, args, env } = entry ?? {};
  if (command) return { name, command, args, env };
  if (!url) throw new Refusal(409, `MCP server "${name}" is no longer in the plane's config`);
  return { name, url, secret: secretRef && secretValues(config, [secretRef])[secretRef], trusted: !server.url };
}
