import { Refusal, TransientError } from '../../core/errors';
import { sha256 } from '../../core/host/ids';
import { about } from '../../core/log';
import { id, parseOrRefuse } from '../../core/schema';
import { giveUpSlotIfPolling } from '../../services/runs/waiting';
import { isUnavailable } from '../../store/database';
import { audited } from './audit';
import { pagedVersionOf } from './pages';
import { refuseSecretArguments } from './secret-arguments';
import { refusalFor, type Tool, type ToolCall } from './tool';

/** An MCP client's key includes its request id, which can be any text, so an unfit key is hashed. */
function storableKey(key: string): string {
  return id.safeParse(key).success ? key : sha256(key);
}

/** Checks a call, makes it and records it. For an MCP client, a list's value is a `Page`. */
export async function runTool(tool: Tool, args: unknown, call: ToolCall): Promise<unknown> {
  if (tool.forwards) return tool.handle(parseOrRefuse(tool.input, args ?? {}), call);
  const startedAt = performance.now();
  const { run: caller } = call.caller;
  const tell = (status: number, runId?: string): void =>
    call.database.emit('toolCalled', { tool: tool.name, status, tookMs: performance.now() - startedAt, caller, runId });
  try {
    const value = await resultOf(call.isMcpClient ? pagedVersionOf(tool) : tool, args, call);
    tell(200, tool.readOnly ? undefined : (runIdIn(value) ?? runIdIn(args)));
    return value;
  } catch (error) {
    tell(error instanceof Refusal ? error.status : error instanceof TransientError || isUnavailable(error) ? 503 : 500);
    throw about(error, { tool: tool.name, runId: runIdIn(args) ?? caller?.id });
  }
}

function runIdIn(value: unknown): string | undefined {
  const { runId, id } = (value ?? {}) as Record<string, unknown>;
  return [runId, id].find((text): text is string => typeof text === 'string' && /^run_\w{16}$/.test(text));
}

async function resultOf(tool: Tool, args: unknown, call: ToolCall): Promise<unknown> {
  const { requestKey } = call;
  const refusal = refusalFor(tool, call.caller);
  if (refusal) return audited(call, tool, {}, () => Promise.reject(refusal));
  const input = parseOrRefuse(tool.input, args ?? {});
  const key = (input as { idempotencyKey?: string }).idempotencyKey ?? (requestKey && storableKey(requestKey));
  const idempotency =
    key && !tool.readOnly
      ? {
          key,
          caller: call.caller.run?.id ?? `user:${call.caller.user}`,
          requestHash: sha256(JSON.stringify([tool.name, input])),
        }
      : undefined;
  if (tool.readOnly) await giveUpSlotIfPolling(call);
  // This check precedes the audit entry, which would store a secret that was given as a name.
  await refuseSecretArguments(call, tool, input as Record<string, unknown>);
  return audited(call, tool, input, () => tool.handle(input, { ...call, idempotency }));
}
