import { messageOf } from '../../core/errors';
import { howToGiveOutput } from '../../core/harnesses/system-text';
import { MAX } from '../../core/limits';
import type { Outcome } from '../../core/protocol/runner';
import type { HarnessContext } from '../harnesses/harness';
import { programPath } from '../harnesses/shared/programs';
import { outputOf } from '../logs/command-output';
import type { Fault } from './fault';

const LIMITS = { env: { NODE_OPTIONS: '' }, maxBytes: MAX.outputBytes + 32, timeoutMs: 30_000 };

/** The step's value, as JSON: what it gave `self.exit`, or wrote to its output file, or said last. */
export async function readOutput(
  context: HarnessContext,
  outcome: Outcome,
): Promise<{ output?: string; fault?: Fault }> {
  const { outputSchema } = context.spec;
  if (!outputSchema) return { output: outcome.output && context.log.masker.mask(outcome.output) };
  const faulty = (why: string): { fault: Fault } => ({
    fault: {
      reason: `the output does not match outputSchema: ${why}`,
      feedback: `Your output was not accepted: ${why}. ${howToGiveOutput(context.spec.tools, outputSchema)}`,
    },
  });

  const readFile = ['/bin/sh', '-c', `head -c ${MAX.outputBytes + 1} "$METAPROMPT_OUTPUT"; rm -f "$METAPROMPT_OUTPUT"`];
  const given = outcome.output ?? ((await outputOf(context, readFile, LIMITS)).stdout || jsonIn(outcome.summary));
  if (Buffer.byteLength(given) > MAX.outputBytes) return faulty(`it is over the limit of ${MAX.outputBytes} bytes`);
  let output: string;
  try {
    output = JSON.stringify(JSON.parse(context.log.masker.mask(given)));
  } catch (error) {
    return faulty(`it is not JSON (${messageOf(error)})`);
  }
  const validator = programPath('validate-output');
  const files = [
    context.share('output-schema.json', JSON.stringify(outputSchema)),
    context.share('output.json', output),
  ];
  const { code, stdout } = await outputOf(context, [context.node, validator, ...files], LIMITS);
  return code === 0 ? { output } : faulty(stdout.trim() || `checking it ended with exit code ${code}`);
}

/** Models put a fence, and often a sentence, around their JSON. */
function jsonIn(words = ''): string {
  return [...words.matchAll(/^```(?:json)?\s*\n([\s\S]*?)^```/gm)].at(-1)?.[1] ?? words;
}
