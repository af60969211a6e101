import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';

/** An HTTP server on loopback that remembers its requests. With `tls`, a key and a certificate, it speaks HTTPS. */
export async function startServer(answer, port = 0, tls = undefined) {
  const requests = [];
  const server = (tls ? createSecureServer : createServer)(tls ?? {}, (request, response) => {
    requests.push(request);
    answer(request, response);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { server, host, url: `${tls ? 'https' : 'http'}://${host}`, requests, close };
}

/** An MCP server with one tool, `lookup`, that wants this bearer token. */
export function startDocsServer(token) {
  return startServer(async (request, response) => {
    if (request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    const server = new McpServer({ name: 'docs', version: '1' });
    server.registerTool('lookup', { description: 'Look up the answer.' }, () => ({
      content: [{ type: 'text', text: 'the docs say 42' }],
    }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
}
