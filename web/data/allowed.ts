import { getOrAdd } from '../../core/collections';
import type { Answer, Run } from '../../mcp-gateway/tool-types';
import { call } from './api';
import { useLive } from './use-tool';

type Rights = Answer<'token.allowed'>;

/** What a person must be allowed to do with a run. */
export interface Requirement {
  run: Pick<Run, 'id' | 'status'>;
  rights: (keyof Rights)[];
}

/** The buttons of one run share a call. */
const reads = new Map<string, Promise<Rights>>();

/** False until the plane has said that the person has these rights. */
export function useAllowed(required: Requirement | undefined): boolean {
  const { run, rights = [] } = required ?? {};
  const key = run && rights.length ? `${run.id} ${run.status}` : '';
  const read = (): Promise<Rights> => call('token.allowed', { runId: run?.id }).finally(() => reads.delete(key));
  const { value } = useLive(key, [], async () => (key ? getOrAdd(reads, key, read) : undefined));
  return rights.every((right) => value?.[right]);
}
