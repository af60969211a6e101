import type { Outcome } from '../../core/protocol/runner';
import type { RunRecord } from '../../core/runs/run';
import { imageKey } from '../../core/verdicts/gates';
import type { Transaction } from '../../store/database';
import { findAttempts } from '../../store/runs/attempts';
import { saveSwitch } from '../../store/runs/handovers';

/**
 * An attempt has one image. So a verdict whose gates have several takes an attempt for each, and succeeds with the
 * last. Returns the outcome to end the attempt with. The run must be locked.
 */
export async function switchToNextImage(
  transaction: Transaction,
  run: RunRecord,
  attempt: number,
  outcome: Outcome,
): Promise<Outcome> {
  const { definition } = run;
  const byImage = new Map(definition.gates?.flatMap((gate) => (gate.checks.length ? [[imageKey(gate), gate]] : [])));
  if (outcome.kind !== 'succeeded' || byImage.size < 2) return outcome;
  const attempts = await findAttempts(transaction, run.id);
  const passed = attempts.filter((each) => each.outcome?.kind === 'switched').length + 1;
  const last = attempts.at(-1);
  if (passed >= byImage.size || last?.attempt !== attempt || last.endedAt) return outcome;
  // A retry starts with the image in which its original ended, so the list is a ring.
  const next = ([...byImage.keys()].indexOf(imageKey(definition)) + 1) % byImage.size;
  const { image, packages } = [...byImage.values()][next] ?? {};
  await saveSwitch(transaction, { ...run, definition: { ...definition, image, packages } });
  const reason = `its checks have passed so far; going on with those ${image ? `in ${image}` : 'that have no image'}`;
  return { kind: 'switched', summary: outcome.summary, reason };
}
