import { z } from 'zod';
import { Refusal } from '../../core/errors';
import { groupOf } from '../../core/harnesses/tool-groups';
import { parseJson, shapeFault } from '../../core/json';
import { id, strict, text } from '../../core/schema';
import { unknownName } from '../../core/suggest';
import { audited } from '../mcp/audit';
import { runTool } from '../mcp/dispatch';
import { argumentForOwnName, OWN_NAMES } from '../mcp/own-names';
import { pagedVersionOf } from '../mcp/pages';
import { describedSchemaOf, inputSchemaOf } from '../mcp/schemas';
import { defineTool, isOffered, refusalFor, type Tool, type ToolCall, underscored } from '../mcp/tool';

const MOST_FOUND = 8;
/** A search gives the schemas of its best matches while they fit in this, which saves a second call. */
const FOUND_SCHEMA_BYTES = 4000;

const toolArguments = z.record(z.string(), z.unknown());
/** Text escapes the checks of a request's depth and size, so it gets them here. */
const argumentsAsText = z
  .string()
  .transform((json) => (shapeFault(Buffer.from(json)) ? undefined : parseJson(json)))
  .pipe(toolArguments);

const forwarded = strict({
  name: id,
  // Some models can write an object only if its schema lists its fields.
  arguments: z
    .union([toolArguments, argumentsAsText], 'must be an object, or its JSON as text within the limits of a request')
    .optional()
    .describe('An object, or its JSON as text.'),
});

const found = z.object({
  name: z.string(),
  description: z.string(),
  callWith: z.string().describe('The tool that calls it, which may be the tool itself.'),
  inputSchema: z.unknown().optional(),
});

/** The tools through which a client reaches those of `tools` that its listing leaves out. */
export function indirectTools(tools: readonly Tool[]): Tool[] {
  function named(name: string, call: ToolCall): Tool {
    const tool = tools.find((each) => underscored(each.name) === underscored(name));
    if (tool) return tool;
    const offered = tools.filter((each) => isOffered(each, call.caller)).map((each) => spelt(each.name, call));
    throw new Refusal(404, `${unknownName('tool', name, offered)}. ${spelt('tool.find', call)} searches them`);
  }

  function forwarder(name: string, description: string, readOnly: boolean): Tool {
    return defineTool({
      ...{ name, description, readOnly, access: 'anyone', forwards: true },
      input: forwarded,
      output: z.unknown(),
      async handle({ name, arguments: args = {} }, call) {
        const tool = named(name, call);
        const refusal = refusalOfNone(call) ?? refusalFor(tool, call.caller) ?? refusalOfOwnName(tool, args, call);
        if (refusal) return audited(call, tool, {}, () => Promise.reject(refusal));
        if (readOnly && !tool.readOnly)
          throw new Refusal(400, `${name} changes something, so call it with ${spelt('tool.call', call)}`);
        return runTool(tool, args, { ...call, noLanding: onlyByOwnName(tool, ' for work that lands', call) });
      },
    });
  }

  const find = defineTool({
    name: 'tool.find',
    description:
      "Search the plane's other tools, such as those for memory, GitHub, logs and barriers, or get all of one tool's arguments.",
    access: 'anyone',
    readOnly: true,
    input: strict({
      query: text(1024).optional().describe("Some words, or a tool's name. Leave it out for all names."),
    }),
    output: z.object({ tools: z.array(found), names: z.array(z.string()).optional() }),
    async handle({ query = '' }, call) {
      const refusal = refusalOfNone(call);
      if (refusal) throw refusal;
      const offered = tools.filter((tool) => isOffered(tool, call.caller));
      const exact = offered.find((tool) => underscored(tool.name) === underscored(query.trim()));
      if (exact) return { tools: [describe(exact, call)] };
      const matches = bestMatches(offered, query).map((tool) => describe(tool, call));
      if (matches.length === 0) return { tools: [], names: offered.map(({ name }) => spelt(name, call)) };
      let room = FOUND_SCHEMA_BYTES;
      return {
        tools: matches.map(({ inputSchema, ...match }) => {
          const bytes = JSON.stringify(inputSchema).length;
          if (bytes > room) return match;
          room -= bytes;
          return { ...match, inputSchema };
        }),
      };
    },
  });

  return [
    find,
    forwarder('tool.read', 'Call a tool that only reads, by its name from tool.find.', true),
    forwarder(
      'tool.call',
      'Call a tool that changes something, by its name from tool.find. It never approves, lands, or changes budgets, tokens or access.',
      false,
    ),
  ];
}

function spelt(name: string, { isMcpClient }: ToolCall): string {
  return isMcpClient ? underscored(name) : name;
}

function describe(tool: Tool, call: ToolCall): z.infer<typeof found> {
  const shown = call.isMcpClient ? pagedVersionOf(tool) : tool;
  const forwarder = tool.readOnly ? 'tool.read' : 'tool.call';
  return {
    name: spelt(tool.name, call),
    description: shown.description,
    callWith: spelt(OWN_NAMES.includes(tool.name) ? tool.name : forwarder, call),
    inputSchema: describedSchemaOf(shown),
  };
}

function refusalOfNone({ toolChoice }: ToolCall): Refusal | undefined {
  return toolChoice === 'none' ? new Refusal(403, '"tools" is none for this caller, so no tool is offered') : undefined;
}

function refusalOfOwnName(tool: Tool, args: Record<string, unknown>, call: ToolCall): Refusal | undefined {
  const argument = argumentForOwnName(tool, args);
  if (argument) return onlyByOwnName(tool, ` with "${argument}"`, call);
  return OWN_NAMES.includes(tool.name) ? onlyByOwnName(tool, '', call) : undefined;
}

function onlyByOwnName(tool: Tool, when: string, call: ToolCall): Refusal {
  const group = groupOf(tool.name);
  const ifUnlisted = call.caller.run
    ? `a launch lists it with tools: ["${group}"], and in a shell it is "metaprompt call ${tool.name} JSON"`
    : `ask your user to run "metaprompt connect AGENT --tools ${group}"`;
  return new Refusal(
    403,
    `${spelt(tool.name, call)}${when} is called only by its own name, so that a client can ask its user first. If it is not among your tools, ${ifUnlisted}`,
  );
}

/** A word counts for most in a tool's name, and for more the fewer tools have it. */
function bestMatches(tools: readonly Tool[], query: string): Tool[] {
  // Without its ending, "barriers" finds "barrier", and "scheduling" finds "schedule".
  const stems = (query.toLowerCase().match(/[a-z]{2,}/g) ?? []).map((word) =>
    word.replace(/(?<=...)(ing|ed|es|s|e)$/, ''),
  );
  const texts = tools.map((tool) =>
    [tool.name, tool.description, Object.keys(inputSchemaOf(tool).properties).join(' ')].map((part) =>
      part.toLowerCase(),
    ),
  );
  const scores = tools.map(() => 0);
  for (const stem of new Set(stems)) {
    const atWordStart = new RegExp(`\\b${stem}`);
    const weights = texts.map((parts) => [4, 2, 1].find((_, index) => atWordStart.test(parts[index] ?? '')) ?? 0);
    const rarity = Math.log(1 + tools.length / weights.filter(Boolean).length);
    for (const [index, weight] of weights.entries()) if (weight) scores[index] = (scores[index] ?? 0) + weight * rarity;
  }
  return tools
    .map((tool, index) => ({ tool, score: scores[index] ?? 0 }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, MOST_FOUND)
    .map(({ tool }) => tool);
}
