import { stripVTControlCharacters } from 'node:util';
import { builtInHarness, type HarnessFacts } from '../../../core/harnesses/harnesses';
import { modelPairOf } from '../../../core/harnesses/held-keys';
import type { Outcome } from '../../../core/protocol/runner';
import { oneLine, truncate } from '../../../core/text';

/** What a CLI or a model API said went wrong. It never holds the agent's words, or the output of a tool. */
export interface Fault {
  status?: number | null;
  message?: string;
  /** Searched like the message, but not shown. */
  details?: string;
  retryAfterMs?: number;
}

const SCANNED = 16_384;
/** How the model proxy's own errors open. They say what to do. */
const OWN_REFUSAL = /^metaprompt: /;
const NO_CREDIT =
  /insufficient_quota|credit balance is too low|insufficient balance|spend ?limit(\b|Hit: true)|out of usage|monthly\s+cycle\s+ends|billing_(error|hard_limit)/i;
const BAD_KEY =
  /(invalid|incorrect|missing|expired)[ _-](x-)?(api[ _-]?key|(access |oauth |bearer |security )?token)|api[ _-]?key.{0,20}(not valid|invalid|expired)|authentication[ _](error|failed|required)|\bunauthori[sz]ed\b|not (logged in|authenticated)|could not load credentials/i;
const PERSONAL_GOOGLE_LOGIN = /no longer supported for Gemini Code Assist for individuals/i;
const BUSY =
  /rate[ _-]?limit(?!er\b|ing)|usage[ _-]?(limit|exceeded)|too many requests|overloaded|resource[ _]exhausted|quota exceeded|throttl(ed|ing)|hit your .{0,20}limit|at capacity/i;
const STATUS = /\b(?:status|http|error|code)\b\W{0,4}(401|403|429|503|529)\b/i;
const OUTAGE = /\b(?:status|http|error|code)\b\W{0,4}5\d\d\b|internal server error|bad gateway|service unavailable/i;
const LOST =
  /no (conversation|rollout|previous sessions?) found|(session|chat|conversation|thread)\b.{0,60}not found|invalid session|(error|failed|unable).{0,10}(resum|load).{0,10}(session|chat|conversation)/i;
const CONTEXT_FULL =
  /(prompt|input|conversation)[ _](is[ _])?too[ _]long|request[ _]too[ _]large|context[ _]?(length|window|limit)?[ _]?(exceeded|overflow)|exceeds? (the )?(model's |available )?(maximum )?context|maximum (context|prompt) length|input token count.{0,40}exceeds|input tokens exceed|ran out of room in the model's context|reached its context window/i;
/** Such as "Error:", "[ERROR]", "mine: fatal:", "openai.RateLimitError:" or "HTTP 429", after any time stamp. */
const ERROR_LABEL =
  /^[\W\dTZ]*([\w.-]+: )?(API )?([\w.]*(error|exception)|fatal)(:|\]| \(?\d{3}\b)|^(HTTP\S* |request failed\D{1,20})?[45]\d\d\b/i;
/** A line that is no more than a well-known error, up to its first stop. */
const BARE_ERROR =
  /^((invalid|incorrect|missing) api key|unauthori[sz]ed|not logged in|authentication (failed|required)|rate limit(ed| exceeded| reached)?|too many requests|overloaded|quota exceeded|(your )?credit balance is too low|you've hit your .{0,20}limit|(your )?(prompt|input|conversation) is too long|context (length|window) exceeded|(session|conversation)( \S+)? not found|no (session|conversation) found( with .*)?)\s*($|[.:;!(·])/i;

/** `fatal` if only a person can mend it, `throttled` if time will, and otherwise nothing. */
export function verdictOn(harness: HarnessFacts, fault: Fault): Outcome | undefined {
  const verdict = classify(harness, fault);
  return verdict && { ...verdict, unavailable: true };
}

/** For a run with a fallback: an API that is broken or out of reach counts as one that is overloaded. */
export function verdictOnOutage({ status, message = '' }: Fault): Outcome | undefined {
  if (status ? status < 500 : !OUTAGE.test(message.slice(0, SCANNED))) return undefined;
  const said = truncate(oneLine(message.slice(0, 4096)), 500);
  const reason = `the model API is down${status ? ` (${status})` : ''}${said && `: ${said}`}`;
  return { kind: 'throttled', reason, unavailable: true };
}

function classify(
  harness: HarnessFacts,
  { status: given, message: shown = '', details = '', retryAfterMs }: Fault,
): Outcome | undefined {
  // The CLI may yet shorten its conversation by itself.
  if (isContextFull({ status: given, message: shown, details })) return undefined;
  const message = `${shown} ${details}`.slice(0, SCANNED);
  const said = truncate(oneLine(shown.slice(0, 4096)), 500);
  const status = given ?? (Number(STATUS.exec(said)?.[1]) || undefined);
  const cause = (what: string): string => `${what}${status ? ` (${status})` : ''}${said && `: ${said}`}`;
  if (given === 401 && OWN_REFUSAL.test(said)) return { kind: 'fatal', reason: said.replace(OWN_REFUSAL, '') };
  if (harness.name === 'gemini' && PERSONAL_GOOGLE_LOGIN.test(message))
    return {
      kind: 'fatal',
      reason: 'Google no longer serves Gemini CLI on a personal account; give "metaprompt login gemini" an API key',
    };
  if (status === 402 || NO_CREDIT.test(message))
    return { kind: 'fatal', reason: `${cause('the account has no credit left')}; top it up, or use another key` };
  if (status === 401 || status === 403 || (status !== 429 && BAD_KEY.test(message)))
    return {
      kind: 'fatal',
      reason: `${cause('authentication failed: the model API refused the key')}; ${remedy(harness)}`,
    };
  // The refusal of a bad request may quote the request, which holds the agent's words.
  if (given && [400, 404, 422].includes(given) && !/usage limit/i.test(message)) return undefined;
  const overloaded = status === 503 || status === 529 || /overloaded/i.test(message);
  if (!overloaded && status !== 429 && !BUSY.test(message)) return undefined;
  return {
    kind: 'throttled',
    reason: cause(overloaded ? 'the model is overloaded' : 'rate limit'),
    retryAfterMs: saneWait(retryAfterMs) ?? saneWait(waitNamedIn(message)),
  };
}

export function lostConversation(reason: string | undefined): Outcome {
  return { kind: 'failed', reason, conversationLost: true };
}

export function isLostConversation(message: string): boolean {
  return LOST.test(message);
}

/** Whether the request was too large for the model, which neither waiting nor resuming will mend. */
export function isContextFull({ status, message = '', details = '' }: Fault): boolean {
  return status === 413 || CONTEXT_FULL.test(`${message} ${details}`.slice(0, SCANNED));
}

/**
 * The error that a CLI ended with, from the end of its stderr: the last line at the margin and those
 * indented below it. Some CLIs also show their agent's words and its tools' output there, so the line
 * must open as an error does.
 */
export function finalErrorIn(stderr: string): string | undefined {
  const lines = stripVTControlCharacters(stderr).trim().split('\n');
  const start = lines.findLastIndex((line) => /^[^\s})\]]/.test(line));
  const error = lines.slice(start).join('\n');
  const opensAsError = ERROR_LABEL.test(error) || BARE_ERROR.test(lines[start] ?? '');
  return opensAsError && !/^\S*Assertion/.test(error) ? error : undefined;
}

function remedy(harness: HarnessFacts): string {
  const { name, credentials, login } = harness;
  const set = credentials.length
    ? `set a valid ${credentials.slice(0, 3).join(' or ')} for the plane`
    : 'check its key';
  if (login) return `${set}, or run "metaprompt login ${name}"`;
  const hasStandIn = !builtInHarness(name) && modelPairOf(harness).key;
  return hasStandIn
    ? `${set}, or give the harness "holdsKey: true" if it signs with its key or sends it elsewhere`
    : set;
}

/** A `Retry-After` header holds seconds or a date. */
export function retryAfterOf(header: string | undefined): number | undefined {
  if (!header) return undefined;
  return saneWait(/^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now());
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

function waitNamedIn(message: string): number | undefined {
  const until = /(?:limit reached\||"resets_at": ?)(\d{10})\b/.exec(message)?.[1];
  if (until) return Number(until) * 1000 - Date.now();
  const [, amount, unit = 's'] =
    /(?:retry[ -]after|(?:retry|try again) in|"retryDelay")\W{1,3}(\d+(?:\.\d+)?) ?(ms|s|m|h)?/i.exec(message) ?? [];
  return amount ? Number(amount) * (UNIT_MS[unit.toLowerCase()] ?? 1000) : undefined;
}

function saneWait(ms: number | undefined): number | undefined {
  return ms && ms > 0 && Number.isFinite(ms) ? Math.ceil(ms) : undefined;
}
