import type { Access } from '../mcp-gateway/mcp/tool';

interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Shape[];
  allOf?: Shape[];
  items?: Shape;
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: Shape | boolean;
}

/** A string is the title of a record. */
type Shape = Schema | string;

export interface ToolSchema {
  name: string;
  description: string;
  access: Access;
  input: Schema;
  output: Shape;
}

const WHO: Record<Access, string> = {
  anyone: '',
  run: ' Only from a run.',
  person: ' Not from a run.',
  admin: ' Only for admins.',
};

const INTRODUCTION = `# Tools

<!-- Generated from the tool definitions by "make docs". -->

Call a tool from an MCP client at \`/mcp\`, with \`metaprompt call TOOL JSON\`, or with a bare request:

\`\`\`sh
curl "$METAPROMPT_URL/mcp" -H "Authorization: Bearer $METAPROMPT_TOKEN" \\
  -d '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "run.list", "arguments": {}}}'
\`\`\`

The value is JSON in \`result.content[0].text\`. MCP clients see \`run_list\` for \`run.list\`; both names work everywhere. They are shown [a few of the tools](for-agents.md#the-tools-that-you-are-shown), and get [lists in short pages](for-agents.md#lists). Times are epoch milliseconds. Below, \`*\` marks a required argument and \`?\` a field that may be absent. [Access](access.md) says who may act on which record.

A call that is not refused, but does not do what it is for, says why in \`noEffect\`: a kill of a run that had ended, say, or a second retry.

A bare call fails with an HTTP status and a top-level \`error\`. An MCP client gets the same status and message as an \`isError\` result.

${table([
  ['Status', 'Meaning'],
  ['400', 'A wrong argument, or the wrong kind of token'],
  ['401, 403', 'No valid token; denied'],
  ['404', 'No such tool or record'],
  ['409', 'The wrong state, or a duplicate'],
  ['429, 503', 'Over the rate limit; restarting. Call again'],
])}`;

/** Padded as the formatter wants it. */
export function table([head = [], ...rows]: string[][]): string {
  const widths = head.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]): string =>
    `| ${cells.map((text, column) => text.padEnd(widths[column] ?? 0)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}

function typeOf(shape: Shape): string {
  if (typeof shape === 'string') return shape;
  const { type, items, properties, required = [], additionalProperties: values } = shape;
  if (shape.allOf) return shape.allOf.map(typeOf).join(' & ');
  if (shape.anyOf) return shape.anyOf.map(typeOf).join(' | ');
  if (shape.enum || 'const' in shape)
    return (shape.enum ?? [shape.const]).map((value) => JSON.stringify(value)).join(' | ');
  if (items)
    return typeof items !== 'string' && (items.enum || items.anyOf) ? `(${typeOf(items)})[]` : `${typeOf(items)}[]`;
  if (!properties)
    return typeof values === 'object' || typeof values === 'string'
      ? `{[key]: ${typeOf(values)}}`
      : [type ?? 'any'].flat().join(' | ');
  const fields = Object.entries(properties).map(
    ([name, field]) => `${name}${required.includes(name) ? '' : '?'}: ${typeOf(field)}`,
  );
  return `{${fields.join(', ')}}`;
}

const cell = (text: string): string => text.replaceAll('|', '\\|').replaceAll('<', '&lt;');
const code = (text: string): string => `\`${text.replaceAll('|', '\\|')}\``;

function argumentsOf({ properties = {}, required = [] }: Schema): [string, Schema][] {
  return Object.entries(properties).map(([name, field]) => [
    `${name}${required.includes(name) ? '*' : ''}`,
    field as Schema,
  ]);
}

function tableOf(fields: [string, Schema][]): string[] {
  const rows = fields.map(([name, field]) => {
    const fallback = 'default' in field ? `Default: ${code(JSON.stringify(field.default))}.` : '';
    const type = name.startsWith('agents') ? 'Step[]' : typeOf(field);
    return [code(name), code(type), [cell(field.description ?? ''), fallback].join(' ').trim()];
  });
  return rows.length ? [table([['Argument', 'Type', 'Meaning'], ...rows])] : [];
}

/** The text of docs/tools.md. The arguments that every launch takes are given once. */
export function toolReference(tools: ToolSchema[], records: Record<string, Schema>): string {
  const spawn = tools.find(({ name }) => name === 'job.spawn')?.input as Schema;
  const step = argumentsOf((spawn.properties as { agents: { items: Schema } }).agents.items);
  const among = (fields: [string, Schema][]) => (field: [string, Schema]) =>
    fields.some((other) => JSON.stringify(other) === JSON.stringify(field));
  const launch = step.filter(among(argumentsOf(spawn)));

  const sectionOf = ({ name, description, access, input, output }: ToolSchema): string[] => {
    const fields = argumentsOf(input);
    const launches = launch.every(([shared]) => fields.some(([own]) => own.replace('*', '') === shared));
    return [
      `### ${name}`,
      `${cell(description)}${WHO[access]}${launches ? ' It also takes the [launch arguments](#launch-arguments).' : ''}`,
      ...tableOf(launches ? fields.filter((field) => !among(launch)(field)) : fields),
      `Returns \`${typeOf(output)}\`.`,
    ];
  };
  const groupOf = ({ name }: ToolSchema): string => name.replace(/\..*/, '');
  const groups = [...new Set(tools.map(groupOf))].sort();
  return `${[
    INTRODUCTION,
    groups.map((group) => `[${group}](#${group})`).join(' · '),
    ...groups.flatMap((group) => [
      `## ${group}`,
      ...tools.filter((tool) => groupOf(tool) === group).flatMap(sectionOf),
    ]),
    '## Launch arguments',
    ...tableOf(launch),
    'A `Step` takes these too:',
    ...tableOf(step.filter((field) => !among(launch)(field))),
    '## Records',
    ...Object.entries(records)
      .sort()
      .flatMap(([title, record]) => [`### ${title}`, `\`${typeOf(record)}\``]),
  ].join('\n\n')}\n`;
}
