export type Arguments = Record<string, unknown>;

export interface Message {
  jsonrpc?: string;
  id?: string | number;
  method?: string;
  params?: {
    name?: unknown;
    arguments?: Arguments;
    requestId?: string | number;
    clientInfo?: { name?: unknown };
    /** From revision 2026-07-28, each request says here what `initialize` once did. */
    _meta?: {
      'io.modelcontextprotocol/protocolVersion'?: unknown;
      'io.modelcontextprotocol/clientInfo'?: { name?: unknown };
    };
  };
}

export interface Result {
  content?: { type: 'text'; text: string }[];
  structuredContent?: object;
  isError?: boolean;
  tools?: { name: string; description: string }[];
  instructions?: string;
}

export interface Reply {
  /** Set on a notification that comes before the answer. */
  method?: string;
  result?: Result;
  error?: unknown;
}

export function revisionOf({ params }: Message): unknown {
  return params?._meta?.['io.modelcontextprotocol/protocolVersion'];
}

export function clientNameOf({ params }: Message): unknown {
  return (params?.clientInfo ?? params?._meta?.['io.modelcontextprotocol/clientInfo'])?.name;
}

/** Over HTTP, revision 2026-07-28 repeats parts of a request in headers. A client on stdio has none to send. */
export function headersFor(message: Message): Record<string, string> {
  const revision = revisionOf(message);
  if (revision === undefined) return {};
  const name = message.params?.name;
  return {
    'mcp-protocol-version': encodeURI(String(revision)),
    'mcp-method': encodeURI(String(message.method)),
    ...(typeof name === 'string' && {
      'mcp-name': /^[\w.-]+$/.test(name) ? name : `=?base64?${Buffer.from(name).toString('base64')}?=`,
    }),
  };
}

export function textResult(text: string, isError = false): Result {
  return { content: [{ type: 'text', text }], ...(isError && { isError }) };
}

/** Adds words for the model after a tool's value. Gemini CLI reads only the structured copy. */
export function withNote(result: Result, note: string): Result {
  const { content = [], structuredContent } = result;
  return {
    ...result,
    content: [...content, { type: 'text', text: JSON.stringify({ note }) }],
    ...(structuredContent && { structuredContent: { ...structuredContent, note } }),
  };
}
