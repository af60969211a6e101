// A run's definition, origin, inherited facts and delivery share the flat JSON column `settings`.
// Queries, an index and the processes of earlier releases read it, so its keys stay as they are.
import type { PickRule } from '../../core/runs/candidates';
import type { StepDefinition } from '../../core/runs/definition';
import { finalRole, type RunOrigin } from '../../core/runs/origin';
import type { Delivery, Inherited, RunRecord } from '../../core/runs/run';

type Parts = Pick<RunRecord, 'definition' | 'origin' | 'inherited' | 'delivery' | 'step' | 'originRunId'>;

interface OriginKeys {
  swarm?: { id: string; agent?: number };
  queue?: Extract<RunOrigin, { queue: unknown }>['queue'];
  publicationId?: string;
  forkedAt?: number;
  byHand?: true;
  final?: 'check' | 'repair';
  candidateOf?: string;
  judge?: boolean;
  choice?: PickRule;
}

type Settings = StepDefinition &
  OriginKeys &
  Delivery &
  Pick<RunRecord, 'step'> &
  Omit<Inherited, 'gates' | 'snapshotId'> & { inheritedGates?: Inherited['gates']; inheritedSnapshotId?: string };

export type RunRow<Run extends Parts = RunRecord> = Omit<Run, Exclude<keyof Parts, 'originRunId'>> & {
  settings: Settings;
  cron?: string;
};

export function toRow<Run extends Parts>({
  definition,
  origin,
  inherited,
  delivery,
  step,
  ...columns
}: Run): RunRow<Run> {
  const { gates: inheritedGates, snapshotId: inheritedSnapshotId, ...facts } = inherited;
  const settings = {
    ...definition,
    ...keysOf(origin),
    ...delivery,
    ...facts,
    step,
    inheritedGates,
    inheritedSnapshotId,
  };
  return { ...columns, settings, cron: origin.kind === 'cron' ? origin.name : undefined };
}

export function fromRow<Run extends Parts>({ settings, cron, ...columns }: RunRow<Run>): Run {
  const { swarm, queue, publicationId, final, candidateOf, judge, choice, forkedAt, byHand, ...withoutOrigin } =
    settings;
  const { land, pr, notify, quiet, subagent, step, ...withoutDelivery } = withoutOrigin;
  const { trigger, writer, setupBase, protectCommit, authorRunId, inheritedGates, inheritedSnapshotId, ...definition } =
    withoutDelivery;
  const parts: Parts = {
    definition,
    step,
    origin: cron ? { kind: 'cron', name: cron } : originOf(settings, 'originRunId' in columns && !!columns.originRunId),
    inherited: {
      trigger,
      writer,
      setupBase,
      protectCommit,
      authorRunId,
      gates: inheritedGates,
      snapshotId: inheritedSnapshotId,
    },
    delivery: { land, pr, notify, quiet, subagent },
  };
  return { ...columns, ...parts } as Run;
}

function keysOf(origin: RunOrigin): OriginKeys {
  if ('swarmId' in origin) return { swarm: { id: origin.swarmId, ...('agent' in origin && { agent: origin.agent }) } };
  if (origin.kind === 'fork') return { forkedAt: origin.turn };
  if (origin.kind === 'takeover') return { byHand: true };
  if ('queue' in origin) return { queue: origin.queue };
  if ('jobId' in origin) return { publicationId: origin.jobId };
  if ('step' in origin) return { candidateOf: origin.step, judge: origin.kind === 'judge' || undefined };
  if ('pick' in origin) return { choice: origin.pick };
  return { final: finalRole(origin) };
}

function originOf(keys: OriginKeys, continuesRun: boolean): RunOrigin {
  const { swarm, queue, publicationId, final, candidateOf, judge, choice } = keys;
  if (keys.forkedAt !== undefined) return { kind: 'fork', turn: keys.forkedAt };
  if (keys.byHand) return { kind: 'takeover' };
  if (swarm?.agent) return { kind: 'swarm-turn', swarmId: swarm.id, agent: swarm.agent };
  if (swarm) return { kind: 'swarm-done-check', swarmId: swarm.id };
  if (queue) return { kind: continuesRun ? 'queue-repair' : 'queue-check', queue };
  if (publicationId) return { kind: 'pull-request-check', jobId: publicationId };
  if (final) return { kind: `final-${final}` };
  if (candidateOf) return { kind: judge ? 'judge' : 'candidate', step: candidateOf };
  return choice ? { kind: 'choice', pick: choice } : { kind: 'call' };
}
