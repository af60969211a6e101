// How each real CLI is pointed at the scripted model, and what it calls its tools.
import { realKey } from '../support/key-search';

export const KEY = realKey('sk');
const ANTHROPIC_TOO_LONG = 'prompt is too long: 213462 tokens > 200000 maximum';

export const CLIS = {
  'claude-code': {
    keyHeader: ['x-api-key', KEY],
    ready: /bypass\s*permissions\s*on/,
    model: 'claude-sonnet-4-5',
    dollarsARequest: 0.0006,
    env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY }),
    write: (path, content) => ({ tool: 'Write', input: { file_path: `/workspace/${path}`, content } }),
    shell: (command) => ({ tool: 'Bash', input: { command } }),
    mcp: (server, tool, input = {}) => ({ tool: `mcp__${server}__${tool}`, input }),
    tooLong: ANTHROPIC_TOO_LONG,
  },
  codex: {
    keyHeader: ['authorization', `Bearer ${KEY}`],
    ready: /Ask Codex/,
    // With an older model named, it opens by offering a newer one. Its default model calls tools from JavaScript.
    session: {
      model: 'default',
      call: (note) => ({
        tool: 'exec',
        input: `text(await tools.mcp__plane__tool_call(${JSON.stringify(note)}))`,
      }),
    },
    model: 'gpt-5.5',
    dollarsARequest: 0.0011,
    env: (url) => ({ OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: KEY }),
    write: (path, content) => ({
      tool: 'apply_patch',
      input: `*** Begin Patch\n*** Add File: ${path}\n+${content}*** End Patch\n`,
    }),
    shell: (cmd) => ({ tool: 'exec_command', input: { cmd, yield_time_ms: 30_000 } }),
    mcp: (server, tool, input = {}) => ({ tool, namespace: `mcp__${server}`, input }),
    tooLong: 'Your input exceeds the context window of this model. Please adjust your input and try again.',
  },
  opencode: {
    keyHeader: ['x-api-key', KEY],
    ready: /Ask\s*anything/,
    // A repo's own config must not bring back the tools that are off.
    setup: `echo '{"permission": {"task": "ask", "question": "allow"}}' >opencode.json; echo opencode.json >>.git/info/exclude`,
    model: 'anthropic/claude-sonnet-4-5',
    dollarsARequest: 0.0006,
    env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY }),
    write: (path, content) => ({ tool: 'write', input: { filePath: `/workspace/${path}`, content } }),
    shell: (command) => ({ tool: 'bash', input: { command, description: 'Run it' } }),
    mcp: (server, tool, input = {}) => ({ tool: `${server}_${tool}`, input }),
    tooLong: ANTHROPIC_TOO_LONG,
  },
  gemini: {
    keyHeader: ['x-goog-api-key', KEY],
    ready: /GEMINI\.md\s*file/,
    model: 'gemini-2.5-pro',
    dollarsARequest: 0.000325,
    env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY }),
    write: (path, content) => ({ tool: 'write_file', input: { file_path: `/workspace/${path}`, content } }),
    shell: (command) => ({ tool: 'run_shell_command', input: { command } }),
    mcp: (server, tool, input = {}) => ({ tool: `mcp_${server}_${tool}`, input }),
    tooLong: 'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).',
  },
};
