import { DAY_MS } from '../core/duration';
import { type Repeating, repeat } from '../core/host/repeat';
import type { Gateway } from '../mcp-gateway/context';
import { sendNotifications } from '../mcp-gateway/notifications/sender';
import { keepMirrorsFresh } from '../mcp-gateway/repos';
import { watchForSilence } from '../mcp-gateway/silent-runners';
import { pollGitHub } from '../mcp-gateway/triggers/polling';
import { syncAllCrons } from '../store/crons';
import { wakeOpenQueues } from '../store/landings';

const WAKE_QUEUES_MS = 600_000;

/** What a process does in the background. Some of it is left to those that serve calls. */
export function startChores(gateway: Gateway, serves: boolean): Repeating[] {
  const { database } = gateway;
  return [
    ...keepMirrorsFresh(gateway),
    repeat(
      WAKE_QUEUES_MS,
      () => database.transaction(wakeOpenQueues),
      (err) => database.log.warn({ err }, 'cannot wake the merge queues'),
    ),
    repeat(
      DAY_MS,
      () => database.transaction(syncAllCrons),
      (err) => database.log.warn({ err }, "cannot renew the crons' Schedules"),
    ),
    ...(serves ? [watchForSilence(gateway), pollGitHub(gateway), sendNotifications(gateway), gateway.embeddings] : []),
  ];
}
