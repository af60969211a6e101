import { z } from 'zod';
import { MAX } from '../limits';
import { unknownName } from '../suggest';
import { TOOL_GROUPS } from './tool-groups';

const group = z.enum(TOOL_GROUPS);

function faultOf(given: unknown): string {
  const unknown = [given].flat().find((name) => typeof name === 'string' && !group.safeParse(name).success);
  const form = 'must be "all", "none" or a list of groups, such as ["memory", "gh"]';
  return typeof unknown === 'string' && Array.isArray(given) ? unknownName('group', unknown, TOOL_GROUPS) : form;
}

/** Which of the plane's tools an MCP client is shown, beside the few that it is by default. */
export const toolChoice = z.union([z.enum(['all', 'none']), z.array(group).max(MAX.listItems)], {
  error: ({ input }) => faultOf(input),
});

export type ToolChoice = z.infer<typeof toolChoice>;
