import { messageOf } from '../../core/errors';
import type { ToolChoice } from '../../core/harnesses/tool-choice';
import { parseJson } from '../../core/json';
import { CallError } from '../../core/protocol/call-error';
import type { Client } from '../client';
import { repoTop } from '../git';
import { APPLY_TOOL, applyRun } from './apply-tool';
import { isLaunch, LAUNCH_DEFAULT, PIPELINE_LIST, withCheckout } from './launch-defaults';
import {
  type Arguments,
  clientNameOf,
  type Message,
  type Reply,
  type Result,
  revisionOf,
  textResult,
  withNote,
} from './messages';
import { PlaneLink } from './plane-link';

const underscored = (name: unknown): string => String(name).replaceAll('.', '_');
const isObject = (value: unknown): value is Arguments => !!value && typeof value === 'object' && !Array.isArray(value);

/** Answers an MCP client with the plane's tools, and with what the client's own checkout adds to them. */
export class Bridge {
  private readonly link: PlaneLink;

  constructor(
    private readonly client: Client,
    private readonly tools?: ToolChoice,
  ) {
    this.link = new PlaneLink(client, tools && !this.isInRun ? `?tools=${tools}` : '');
  }

  async answer(message: Message, signal: AbortSignal): Promise<Reply[]> {
    const clientName = clientNameOf(message);
    if (clientName) this.link.wantsStructuredContent = /^gemini-cli/.test(String(clientName));
    if (message.method === 'tools/call') return this.call(message, signal);
    const replies = await this.link.send(message, signal);
    const { result } = replies.at(-1) ?? {};
    const top = (result?.tools?.length || result?.instructions) && this.checkout();
    if (result && top) this.addCheckout(result, top);
    return replies;
  }

  /** A run's children have its repo and files, and `job.merge` brings in their work. */
  private get isInRun(): boolean {
    return process.env.METAPROMPT_RUN_TOKEN === this.client.token;
  }

  /** The top of the person's checkout. It is looked up each time, as an agent may make one while it works. */
  private checkout(): string | undefined {
    return this.isInRun ? undefined : repoTop();
  }

  private addCheckout(result: Result, top: string): void {
    const { isLocal } = this.client;
    if (result.instructions) {
      const launches = isLocal
        ? 'A launch that names no repo starts from its HEAD.'
        : 'The plane cannot see it, so name a repo from repo_list in a launch.';
      result.instructions += `\n\nYou are in the repository ${top}. ${launches} ${APPLY_TOOL.name} fetches a result into it.`;
    }
    for (const tool of result.tools ?? []) if (isLocal && isLaunch(tool.name)) tool.description += ` ${LAUNCH_DEFAULT}`;
    result.tools?.push(APPLY_TOOL);
  }

  private async call(message: Message, signal: AbortSignal): Promise<Reply[]> {
    const { name, arguments: outer = {} } = message.params ?? {};
    const forwarders = underscored(outer?.name) === PIPELINE_LIST ? ['tool_read', 'tool_call'] : ['tool_call'];
    const isIndirect = forwarders.includes(underscored(name)) && isObject(outer) && this.tools !== 'none';
    const tool = underscored(isIndirect ? outer.name : name);
    const inner = isIndirect ? (outer.arguments ?? {}) : outer;
    const given = isIndirect && typeof inner === 'string' ? parseJson(inner) : inner;
    const own = (result: Result): Reply[] => [
      { result: { ...result, ...(revisionOf(message) !== undefined && { resultType: 'complete' }) } },
    ];
    // The plane says what is wrong with arguments that are no object.
    if (!isObject(given) || this.isInRun) return this.link.send(message, signal);
    if (tool === APPLY_TOOL.name) {
      await this.link.untilUp(signal);
      return own(await applyRun(this.client, given, signal, this.link.wantsStructuredContent));
    }
    const top = (isLaunch(tool) || tool === PIPELINE_LIST) && this.checkout();
    if (!top) return this.link.send(message, signal);

    await this.link.untilUp(signal);
    let launch: { args: Arguments; note?: string };
    try {
      launch = await withCheckout(this.client, top, tool, given);
    } catch (error) {
      return own(textResult(`${error instanceof CallError ? `${error.status}: ` : ''}${messageOf(error)}`, true));
    }
    const { args } = launch;
    const note = isLaunch(tool) && launch.note;
    const params = { ...message.params, arguments: isIndirect ? { ...outer, arguments: args } : args };
    const replies = await this.link.send({ ...message, params }, signal);
    return replies.map((reply) =>
      note && reply.result && !reply.result.isError ? { ...reply, result: withNote(reply.result, note) } : reply,
    );
  }
}
