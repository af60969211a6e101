import type { Transaction } from '../store/database';
import { findAnswer, once } from '../store/idempotency';
import type { Call } from './context';

/** Runs `store` in a transaction. A call that repeats an idempotency key gets the first call's answer instead. */
export function transactOnce<Answer>(
  call: Call,
  store: (transaction: Transaction) => Promise<Answer>,
  { locksSlots = false } = {},
): Promise<Answer> {
  const { database, caller, idempotency } = call;
  const body = (transaction: Transaction): Promise<Answer> => once(transaction, idempotency, () => store(transaction));
  return locksSlots ? database.transactionFor(caller.user, body) : database.transaction(body);
}

/** The same after slow or refusable work in `prepare`, which a repeated call skips. */
export async function idempotently<Prepared, Answer>(
  call: Call,
  prepare: () => Promise<Prepared>,
  store: (transaction: Transaction, prepared: Prepared) => Promise<Answer>,
  options?: { locksSlots: boolean },
): Promise<Answer> {
  const answered = call.idempotency && (await findAnswer<Answer>(call.database, call.idempotency));
  if (answered) return answered;
  const prepared = await prepare();
  return transactOnce(call, (transaction) => store(transaction, prepared), options);
}
