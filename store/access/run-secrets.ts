import { callerOfRun, canUse } from '../../core/access/callers';
import type { Config } from '../../core/config';
import { harnessesOf, secretVariablesOf } from '../../core/harnesses/harnesses';
import { type Fingerprint, fingerprintsOf, idOf } from '../../core/host/secret-search';
import { readSecretValue } from '../../core/host/secret-values';
import type { McpServer } from '../../core/runs/definition';
import type { RunRecord } from '../../core/runs/run';
import type { Queryable } from '../database';

/** A shorter secret could be guessed from its hashes, so its fingerprints are not stored. */
const SHORTEST_STORED = 24;

type Holder = Pick<RunRecord, 'harness'> & { definition: { secrets: string[]; mcpServers: McpServer[] } };

function configuredSecretsOf(config: Config, holders: readonly Holder[]): Fingerprint[] {
  const refOf = ({ name, url, command, secretRef }: McpServer): string | undefined =>
    url || command ? secretRef : config.mcpServers.find((entry) => entry.name === name)?.secretRef;
  const names = new Set(
    holders.flatMap(({ definition }) => [...definition.secrets, ...definition.mcpServers.map(refOf)]),
  );
  return config.secrets.flatMap((secret) =>
    names.has(secret.name) ? fingerprintsOf(secret.name, readSecretValue(secret) ?? '') : [],
  );
}

function modelKeysOf(config: Config, holders: readonly Holder[]): Fingerprint[] {
  const harnesses = harnessesOf(config).filter(({ name }) => holders.some(({ harness }) => harness === name));
  const variables = new Set(harnesses.flatMap(({ credentials }) => credentials));
  return [...variables].flatMap((name) => fingerprintsOf(name, process.env[name] ?? ''));
}

/** Whether the run itself can come by a secret. It asks nothing of the database. */
export function mayHoldSecrets(config: Config, run: RunRecord): boolean {
  const { secrets, mcpServers, gates } = run.definition;
  if (gates) return false;
  const used = [run.harness, ...(run.switches ?? []).map(({ from }) => from.harness)];
  const harnesses = harnessesOf(config).filter(({ name }) => used.includes(name));
  const caller = callerOfRun(run);
  return (
    secrets.length + mcpServers.length > 0 ||
    harnesses.some((harness) => secretVariablesOf(harness).length > 0 || !!harness.secrets?.length) ||
    config.oidcApps.apps.some((app) => app.grant !== 'github-app' && canUse(caller, app))
  );
}

export async function recordSecrets(db: Queryable, run: RunRecord, secrets: readonly Fingerprint[]): Promise<void> {
  if (secrets.length === 0) return;
  await db.query(
    `insert into secret_fingerprints (root_run_id, id, name, forms)
     select $1, id, name, forms from jsonb_to_recordset($2) as given (id text, name text, forms jsonb)
     order by id on conflict do nothing`,
    [run.rootRunId, JSON.stringify(secrets.map((secret) => ({ ...secret, id: idOf(secret) })))],
  );
}

/** Notes the values that an attempt is about to get, as they may be rotated before its work goes anywhere. */
export function recordConfiguredSecrets(db: Queryable, config: Config, run: RunRecord): Promise<void> {
  const secrets = configuredSecretsOf(config, [run]).filter(({ forms }) => (forms[0]?.[0] ?? 0) >= SHORTEST_STORED);
  return recordSecrets(db, run, secrets);
}

/** The secrets that can be in a run's work: those of its tree, and of the trees that it follows up, retries or repairs. */
export async function findSecrets(
  db: Queryable,
  config: Config,
  { rootRunId }: Pick<RunRecord, 'rootRunId'>,
): Promise<Fingerprint[]> {
  const [row] = await db.query<{ holders?: Holder[]; recorded?: Fingerprint[] }>(
    `with recursive trees (id) as (
       select $1::text
       union select origin.root_run_id from trees join runs on runs.root_run_id = trees.id
         join runs origin on origin.id = runs.origin_run_id)
     select
       (select jsonb_agg(distinct jsonb_build_object('harness', harness, 'definition',
           jsonb_build_object('secrets', settings->'secrets', 'mcpServers', settings->'mcpServers')))
         from runs where root_run_id = any(array(select id from trees))) as holders,
       (select jsonb_agg(jsonb_build_object('name', name, 'forms', forms) order by id)
         from secret_fingerprints where root_run_id = any(array(select id from trees))) as recorded`,
    [rootRunId],
  );
  const holders = row?.holders ?? [];
  const all = [...(row?.recorded ?? []), ...modelKeysOf(config, holders), ...configuredSecretsOf(config, holders)];
  return [...new Map(all.map((secret) => [idOf(secret), secret])).values()];
}
