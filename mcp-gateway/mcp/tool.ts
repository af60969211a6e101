import { z } from 'zod';
import type { Caller } from '../../core/access/callers';
import { Refusal } from '../../core/errors';
import type { ToolChoice } from '../../core/harnesses/tool-choice';
import { pickFields } from '../../core/runs/definition';
import type { Call } from '../../services/context';
import type { Gateway } from '../context';

/** One call of a tool. */
export interface ToolCall extends Gateway, Call {
  /** False for a bare call, such as the CLI's and the page's. */
  isMcpClient?: boolean;
  /** The `tools` of the caller's launch, or of the URL. */
  toolChoice?: ToolChoice;
  /** From the Idempotency-Key header, which clients that resend set on every request. */
  requestKey?: string;
}

/** The kind of token that a tool takes. Rules about a single record are in `services/access/guards.ts`. */
export type Access = 'anyone' | 'run' | 'person' | 'admin';

export interface Tool<
  Name extends string = string,
  Input extends z.ZodType = z.ZodType,
  Output extends z.ZodType = z.ZodType,
> {
  name: Name;
  description: string;
  access: Access;
  readOnly?: boolean;
  /** The party's log already says who called the tool, so the audit trail records only its refusals. */
  inPartyLog?: boolean;
  /** It serves a command of the CLI, so MCP clients are not shown it. */
  forCli?: boolean;
  /** Another name of a tool. MCP clients are shown only the first, as some of their models take only 128 tools. */
  isAlias?: boolean;
  /** It only calls another tool, and that call is the one that is checked, counted and audited. */
  forwards?: boolean;
  input: Input;
  output: Output;
  handle(input: z.output<Input>, call: ToolCall): Promise<z.input<Output>>;
}

export function defineTool<Name extends string, Input extends z.ZodType, Output extends z.ZodType>(
  tool: Tool<Name, Input, Output>,
): Tool<Name, Input, Output> {
  return tool;
}

export function aliasOf<Name extends string, Input extends z.ZodType, Output extends z.ZodType>(
  tool: Tool<string, Input, Output>,
  name: Name,
): Tool<Name, Input, Output> {
  return { ...tool, name, isAlias: true, description: `The same as ${tool.name}.` };
}

export function refusalFor({ name, access }: Tool, caller: Caller): Refusal | undefined {
  if (access === 'run' && !caller.run)
    return new Refusal(400, `${name} needs a run token; from outside a run, use run.create, pipeline.run and run.wait`);
  if (access === 'person' && caller.run) return new Refusal(400, `${name} is parent-only: a run cannot call it`);
  if (access === 'admin' && !caller.admin) return new Refusal(403, `${name} is for admins; ask one to call it`);
  return undefined;
}

/** Whether an MCP client may be shown the tool, or find it. */
export function isOffered(tool: Tool, caller: Caller): boolean {
  return !tool.forCli && !tool.isAlias && !refusalFor(tool, caller);
}

/** Model APIs refuse dots in a tool's name. */
export function underscored(name: string): string {
  return name.replaceAll('.', '_');
}

/** The argument of every tool that waits. */
export const timeoutSeconds = z
  .number()
  .min(0)
  .max(2_000_000)
  .optional()
  .describe('Answer after this long at the latest. MCP clients are answered within 25 s; call again.');

/** Keeps the fields that a view's schema names, so that the schema alone decides what clients see of a record. */
export function shapedAs<View extends z.ZodObject>(view: View, record: z.output<View>): z.output<View> {
  return pickFields(record, Object.keys(view.shape)) as z.output<View>;
}
