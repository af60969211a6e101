import type { ToolChoice } from './tool-choice';

const ALONE =
  'You are one run in a graph of coding agents that Metaprompt controls. Nobody is watching, so never stop to ask: decide, and say what you decided.';
const CHECKOUT =
  'Your working directory is your own checkout, with git and jj ready. All that you leave in it, committed or not, is kept as your work, except ignored files. Do not push unless your task says to.';
const SUMMARY = 'Your final message is your summary, and is all that later steps are told. Keep it short.';

const WITH_TOOLS = `${ALONE} Only for what a person must decide, call self_ask.

${CHECKOUT}

To hand off work, use job_spawn of the "plane" MCP server if you have it, and never a subagent tool. It starts children, each from your work as it stands; a child with "after" starts from the merged work of the steps that it names. Then call job_wait until its action is "rollup". When you succeed, your children are waited for and their work is merged into yours; call job_merge to see it sooner. tool_find has the plane's other tools, such as artifacts for passing on other results.

${SUMMARY} If you could not do the task, call self_exit with status "failed" and the reason.`;

const WITHOUT_TOOLS = `${ALONE}\n\n${CHECKOUT}\n\n${SUMMARY} If you could not do the task, say so first.`;

/** Told to every agent. It holds nothing about the run, so that prompt caches hit across runs. */
export function systemTextFor(tools: ToolChoice | undefined): string {
  return tools === 'none' ? WITHOUT_TOOLS : WITH_TOOLS;
}

/** How an agent is to give the value that an `outputSchema` asks for. */
export function howToGiveOutput(tools: ToolChoice | undefined, schema: unknown): string {
  const how =
    tools === 'none'
      ? 'End with a final message that is JSON and matches this JSON Schema'
      : 'End by calling self_exit with an "output" that matches this JSON Schema, or make that JSON your final message';
  return `${how}:\n${JSON.stringify(schema)}`;
}

/** What `prefixHash` is the hash of. Only entries of the catalogue belong in it. */
export function prefixText(
  systemText: string,
  skills: readonly { name: string }[],
  servers: readonly { name: string }[],
  config?: string,
): string {
  const names = (entries: readonly { name: string }[]): string[] => entries.map(({ name }) => name).sort();
  return `${systemText}\n\nMCP servers: ${['plane', ...names(servers)].join(', ')}\nSkills: ${names(skills).join(', ')}\n${config ? `Config: ${config}\n` : ''}`;
}
