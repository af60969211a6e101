import type { ToolCall } from './tool';

const OTHER_TOOLS =
  'Only the common tools and arguments are listed. tool_find has the rest, and tool_read or tool_call calls them. A message that names a.b means the tool a_b.';

const FOR_PEOPLE = `Metaprompt runs coding agents, each in its own checkout, and merges and checks their work. Runs go on when you disconnect.

Start one agent with run_create, or a whole graph with one call of pipeline_run. harness_list says which agents are ready. A step knows only its prompt, its checkout and the results of the steps in its "after", so write each prompt for a stranger. Give a "check" where a command can tell that the work is done.

Then call run_wait until the run has endedAt; do not poll or read logs meanwhile. run_result has the outcome and its warnings, run_patch the change, and repo_land or pr_open delivers it. Approvals, questions and budgets are for your user to decide: run_attention lists them.

${OTHER_TOOLS}`;

/** What a client is told on first contact. A run's system text already says how to work. */
export function instructionsFor({ caller, toolChoice }: ToolCall, prefix: string): string | undefined {
  if (prefix || toolChoice === 'none') return undefined;
  return caller.run
    ? `Metaprompt's tools, to start children, ask a person and end this run. ${OTHER_TOOLS}`
    : FOR_PEOPLE;
}
