import { randomUUID } from 'node:crypto';
import { messageOf } from '../../../core/errors';
import { MAX } from '../../../core/limits';
import type { Outcome } from '../../../core/protocol/runner';
import { storable } from '../../../core/text';
import { SLEPT_MS } from '../../attempt/time-awake';
import type { RunningCommand } from '../../processes';
import type { Turn } from '../harness';
import { EventReader } from './event-reader';
import {
  type Fault,
  finalErrorIn,
  isContextFull,
  isLostConversation,
  lostConversation,
  verdictOn,
  verdictOnOutage,
} from './faults';
import { Instructions } from './instructions';
import { describeUsage, Meter } from './meter';
import { LastWords, Transcript, textOf } from './transcript';

/**
 * Tells the CLI's own end from the end of its output, which a process that it left may hold. The
 * traps keep the shell alive through a stop, so that the CLI has time to save its conversation.
 */
const WRAPPER = `trap : TERM; mark=$1; shift
{ trap : TERM; "$@"; printf '\\n{"%s":%d}\\n' "$mark" $?; } | { trap '' TERM; exec cat; }`;

const EX_TEMPFAIL = 75;
const SLOW_START_SECONDS = 60;

export interface Launch<Event> {
  argv: readonly string[];
  env: Record<string, string>;
  /** All of stdin. Without it, stdin stays open for `send`. */
  input?: string;
  /** Returns false for an object that is no event. */
  onEvent(event: Event): unknown;
  /** Whether an event shows that the agent is working. By default, all output does. */
  isSignOfLife?(event: Event): boolean;
  /** Whether exit code 0 is a result, with the last thing said as its summary. */
  exitIsResult?: boolean;
}

/**
 * Runs one turn of a CLI, and gives a true outcome whatever it does. Adapters pass on the fields of
 * events unchecked, so nothing that comes in here is sure to be of its type.
 */
export class Supervisor {
  readonly transcript: Transcript;
  readonly meter: Meter;
  readonly instructions = new Instructions();
  /** Until its prompt is in, the CLI may be silent for a minute, however short the limit. */
  startsSlowly = false;
  askedToWaitMs?: number;
  private outcome?: Outcome;
  private readonly errors = new LastWords();
  private cli?: RunningCommand;
  private exitCode?: number;
  private heardAt = Date.now();
  private lingering?: NodeJS.Timeout;
  private endedForLingering = false;
  private remembered = false;
  private onEnd?: () => void;
  private readonly cleanUps: (() => void)[] = [];

  constructor(readonly turn: Turn) {
    this.transcript = new Transcript(turn.log);
    this.meter = new Meter(turn);
  }

  /** The end of the CLI's stderr. */
  get complaints(): string {
    return this.errors.tail;
  }

  private get name(): string {
    return this.turn.spec.harness.name;
  }

  /** To be called once the prompt is in the conversation. */
  remember(id: string | undefined): void {
    if (this.remembered || !isConversationId(id)) return;
    this.remembered = true;
    this.turn.remember(id);
  }

  /** Has `send` hand each instruction to the CLI. The adapter settles its `id` once the agent has it. */
  acceptInstructions(send: (text: string, id: string) => unknown): void {
    this.turn.acceptInstructions((text) => this.instructions.offer((id) => send(text, id)));
  }

  atEnd(cleanUp: () => void): void {
    this.cleanUps.push(cleanUp);
  }

  /** Ends the transcript with the usage. */
  async close(): Promise<void> {
    for (const cleanUp of this.cleanUps) cleanUp();
    const { usage, estimated } = await this.turn.proxy.endTurn();
    if (usage.costUsd || usage.unpricedTokens)
      this.transcript.note(describeUsage(usage, estimated), { type: 'usage', usage, estimated });
  }

  /** Records that the CLI is still working, which resets the limit on silence. */
  heard(): void {
    this.heardAt = Date.now();
  }

  send(message: object): void {
    if (this.cli?.stdin.writable) this.cli.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** The CLI has signalled success. What the agent says has no bearing on that. */
  succeed(words = this.transcript.lastText): void {
    this.finish({ kind: 'succeeded', summary: textOf(words) });
  }

  /** The CLI has given up. */
  fail(fault: Fault): void {
    this.finish(this.outcomeOf(wellFormed(fault)));
  }

  /** The CLI means to try again. It is ended if that is in vain, or would hold a slot through a wait. */
  retrying(given: Fault): boolean {
    if (this.outcome) return false;
    const fault = wellFormed(given);
    const verdict = this.verdictOn(fault);
    if (verdict) this.stop(verdict);
    else this.transcript.note(`a request to the model failed (${fault.status ?? fault.message ?? 'no answer'})`);
    return !!verdict;
  }

  /** The CLI has given its result, and is to exit by itself. */
  finish(outcome: Outcome): void {
    this.outcome ??= { ...outcome, reason: textOf(outcome.reason) || undefined };
    this.instructions.refuseMore();
    this.cli?.stdin.end();
    this.allowToLinger();
  }

  stop(outcome: Outcome): void {
    this.outcome ??= outcome;
    this.instructions.refuseMore();
    this.cli?.stop();
    this.onEnd?.();
  }

  async run<Event>(
    { argv, env, input, onEvent, isSignOfLife, exitIsResult }: Launch<Event>,
    onStart?: () => void,
  ): Promise<Outcome> {
    const { log } = this.turn;
    const mark = randomUUID();
    const cli = this.turn.start(['/bin/sh', '-c', WRAPPER, this.name, mark, ...argv], { env, openStdin: true });
    this.cli = cli;
    if (input !== undefined) cli.stdin.end(input);
    onStart?.();

    const [output, errors] = [new LastWords(), this.errors];
    const text = log.writer('stdout', output.write);
    let lineAtExit = '';
    const reader = new EventReader<Event & Record<string, number>>(
      (event) => {
        if (isSignOfLife?.(event)) this.heard();
        if (!(mark in event)) return this.guarded(() => onEvent(event));
        lineAtExit = output.lastLine;
        return this.exited(event[mark]);
      },
      text.write,
      (start) => log.masker.mask(start),
    );
    cli.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      if (!isSignOfLife) this.heard();
      reader.write(chunk);
    });
    const closed = new Promise((resolve) => cli.stdout.once('close', resolve));
    const capturing = log.capture('stderr', cli.stderr, (said) => {
      // A CLI that only complains is not making progress.
      if (exitIsResult) this.heard();
      errors.write(said);
    });

    return this.watch(async () => {
      const [wrapperCode] = await Promise.all([cli.exited, closed, capturing]);
      reader.end();
      text.end();
      const code = this.exitCode ?? (wrapperCode || 1);
      const lastLine = (this.endedForLingering && lineAtExit) || output.lastLine;
      if (code === 0 && exitIsResult) this.succeed(this.transcript.lastText || lastLine);
      if (!this.outcome || (code !== 0 && this.outcome.kind === 'succeeded' && !this.endedForLingering))
        this.outcome = this.outcomeOfExit(code, lastLine, !exitIsResult && this.transcript.isEmpty);
    });
  }

  /** Holds `work` to the time limits. `onEnd` tells work that is no process to end. */
  async watch(work: () => Promise<void>, onEnd?: () => void): Promise<Outcome> {
    this.onEnd = onEnd;
    const { silenceSeconds, toolSilenceSeconds } = this.turn.spec.timeouts;
    let checkedAt = Date.now();
    const timer = setInterval(() => {
      // Time that this machine slept is not silence.
      if (Date.now() - checkedAt > SLEPT_MS) this.heard();
      checkedAt = Date.now();
      const [limit, key] = this.transcript.toolRunning
        ? [toolSilenceSeconds, 'toolSilenceSeconds']
        : [Math.max(silenceSeconds, this.startsSlowly && !this.remembered ? SLOW_START_SECONDS : 0), 'silenceSeconds'];
      if (!this.lingering && !this.outcome && checkedAt - this.heardAt > limit * 1000)
        this.stop({
          kind: 'failed',
          reason: `${this.name} was silent for ${limit} s and was ended (harnessTimeouts.${key})`,
          unavailable: !this.transcript.toolRunning,
        });
    }, 250);
    try {
      await work();
    } finally {
      clearInterval(timer);
      clearTimeout(this.lingering);
      this.instructions.abandon();
      this.transcript.flush();
    }
    return this.outcome ?? { kind: 'failed', reason: `${this.name} ended with no result` };
  }

  /** An event of a shape that we do not expect must not bring the runner down. */
  private guarded(handle: () => unknown): unknown {
    try {
      return handle();
    } catch (error) {
      this.transcript.note(`cannot read an event of ${this.name}: ${messageOf(error)}`);
      return false;
    }
  }

  private exited(code: number | undefined): void {
    this.exitCode = code;
    this.allowToLinger();
  }

  /** Ends a CLI that outstays its result. The result stands, and the check sees anything that was left half done. */
  private allowToLinger(): void {
    const { lingerSeconds } = this.turn.spec.timeouts;
    this.lingering ??= setTimeout(() => {
      const what = this.exitCode === undefined ? 'was still running' : 'had left a process that held its output';
      this.transcript.note(`${this.name} ${what} ${lingerSeconds} s after its result, and was ended`);
      this.endedForLingering = !this.exitCode;
      this.cli?.stop();
    }, lingerSeconds * 1000).unref();
  }

  /** Masked first, as a verdict cuts the message, and half a secret would not be found. */
  private verdictOn(fault: Fault): Outcome | undefined {
    const { spec, log } = this.turn;
    const retryAfterMs = Math.max(fault.retryAfterMs ?? 0, this.askedToWaitMs ?? 0);
    const masked = { ...fault, retryAfterMs, message: fault.message && log.masker.mask(fault.message) };
    return verdictOn(spec.harness, masked) ?? (spec.hasFallback ? verdictOnOutage(masked) : undefined);
  }

  private outcomeOf(fault: Fault): Outcome {
    const { message = `the model API answered ${fault.status}` } = fault;
    if (isContextFull(fault))
      return { kind: 'failed', reason: `the conversation is too long for the model: ${message}`, contextFull: true };
    if (this.turn.resume && isLostConversation(message)) return lostConversation(message);
    return this.verdictOn(fault) ?? { kind: 'failed', reason: message };
  }

  /** Stdout is the agent's, so only stderr is judged: all of its end if the agent never began, and else its final error. */
  private outcomeOfExit(code: number, lastLine: string, neverBegan: boolean): Outcome {
    const { errors } = this;
    const lastWords = errors.lastLine || lastLine;
    const reason = `${this.name} ended with exit code ${code}${this.outcome ? '' : ' and no result'}${lastWords && `: ${lastWords}`}`;
    const known = (neverBegan ? [errors.lastLine, errors.tail] : [finalErrorIn(errors.tail) ?? ''])
      .map((message) => this.outcomeOf({ message }))
      .find(({ kind, conversationLost, contextFull }) => kind !== 'failed' || conversationLost || contextFull);
    const unavailable = code === EX_TEMPFAIL || undefined;
    return known ?? { kind: unavailable ? 'throttled' : 'failed', reason, summary: this.outcome?.summary, unavailable };
  }
}

/** A conversation's id is stored, and becomes an argument of the next turn's command. */
function isConversationId(id: unknown): id is string {
  return typeof id === 'string' && id !== '' && Buffer.byteLength(id) <= MAX.idBytes && storable(id) === id;
}

function wellFormed({ status, message, details, retryAfterMs }: Fault): Fault {
  return {
    status: Number.isInteger(status) ? status : undefined,
    message: textOf(message) || undefined,
    details: textOf(details),
    retryAfterMs: Number.isFinite(retryAfterMs) ? retryAfterMs : undefined,
  };
}

/** Makes a harness of a function that drives a CLI. */
export function supervised(
  drive: (agent: Supervisor, turn: Turn) => Promise<Outcome>,
): (turn: Turn) => Promise<Outcome> {
  return async (turn) => {
    const agent = new Supervisor(turn);
    try {
      return await drive(agent, turn);
    } finally {
      await agent.close();
    }
  };
}
