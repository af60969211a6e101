import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CLI } from './cli';
import { onTestFinished } from './own-test';

export const NEWEST = '2026-07-28';

/** The official client, with a test's shorthands. Without `revision` it opens with `initialize`, as older clients do. */
async function connect(transport, revision) {
  const client = new Client(
    { name: 'test', version: '1' },
    revision && { versionNegotiation: { mode: { pin: revision } } },
  );
  await client.connect(transport);
  onTestFinished(() => client.close());

  async function request(name, args = {}) {
    const { content, isError } = await client.callTool({ name, arguments: args });
    const texts = content.map(({ text }) => text);
    if (isError) return { error: texts[0] };
    return { value: JSON.parse(texts[0]), ...JSON.parse(texts[1] ?? '{}'), bytes: Buffer.byteLength(texts.join('')) };
  }
  async function call(name, args) {
    const { error, value } = await request(name, args);
    if (error) throw new Error(`${name}: ${error}`);
    return value;
  }
  async function listing() {
    const { tools } = await client.listTools();
    return { tools, names: tools.map(({ name }) => name), bytes: Buffer.byteLength(JSON.stringify(tools)) };
  }
  return { client, request, call, listing };
}

export function overHttp(plane, token, { query = '', revision } = {}) {
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  return connect(new StreamableHTTPClientTransport(new URL(`${plane.url}/mcp${query}`), { requestInit }), revision);
}

/** Through `metaprompt mcp`, started in `cwd`. */
export function overStdio(plane, cwd, { flags = [], env = {}, revision } = {}) {
  const server = { command: process.execPath, args: [CLI, 'mcp', ...flags], cwd, env: { ...plane.env, ...env } };
  return connect(new StdioClientTransport(server), revision);
}
