import { Refusal } from '../../core/errors';
import { unknownName } from '../../core/suggest';
import { type Tool, underscored } from '../mcp/tool';
import * as groups from './groups';
import { indirectTools } from './indirect';

/** By name, so that a listing is the same in every build, and prompt caches hit. */
const sorted = (tools: Tool[]): Tool[] => tools.sort((a, b) => (a.name < b.name ? -1 : 1));

const direct = sorted(Object.values(groups).flat());

export const TOOLS = sorted([...direct, ...indirectTools(direct)]);

const byName = new Map(TOOLS.flatMap((tool) => [tool.name, underscored(tool.name)].map((name) => [name, tool])));

export function findTool(name: string, prefix = ''): Tool {
  const tool = byName.get(name);
  if (tool?.name.startsWith(prefix)) return tool;
  const offered = TOOLS.map((known) => known.name).filter((known) => known.startsWith(prefix));
  throw new Refusal(404, unknownName('tool', name, offered));
}
