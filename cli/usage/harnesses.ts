import { toolsOption } from '../options';
import { client, local } from '../program';

local(
  'login <harness>',
  "Store a harness's key, token or login file for the plane of this home. It is read from stdin.",
  'login codex < ~/.codex/auth.json',
)
  .option('--variable <name>', 'the variable that the harness gets it in, if not the usual one')
  .option('--remove', 'forget the stored login')
  .action(async (harness, options) => (await import('../commands/login')).login(harness, options));

client(
  'connect <agent>',
  "Give your own claude, codex, opencode, cursor or gemini the plane's tools, in its user config.",
  'connect claude',
)
  .addOption(toolsOption())
  .option('--remove', 'take them out again')
  .action(async (agent, options) => (await import('../commands/connect')).connect(agent, options));

client('mcp', "Serve the plane's tools on stdin and stdout, for an MCP client that starts a command.", 'mcp')
  .addOption(toolsOption())
  .option('--token-file <file>', 'read the token from this file')
  .action(async (options) => (await import('../commands/mcp')).mcp(options));
