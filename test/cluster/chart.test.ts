import { BlockList, isIP } from 'node:net';
import { describe, expect, test } from 'vitest';
import { configSchema } from '../../core/config';
import { parseOrRefuse } from '../../core/schema';
import { CHART, Namespace, NO_PLANE, program, render } from './kube';

const decoded = (secret) => Object.fromEntries(Object.entries(secret.data).map(([key, value]) => [key, atob(value)]));
const named = (objects, kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name);
const configOf = (objects) =>
  parseOrRefuse(configSchema, JSON.parse(named(objects, 'ConfigMap', 'metaprompt-config').data['config.json']));
const REPO = { name: 'big', url: 'https://git.example/big.git', period: 30 };

function within(address, cidr) {
  const [network, bits] = cidr.split('/');
  const [range, family] = [new BlockList(), `ipv${isIP(network)}`];
  range.addSubnet(network, Number(bits), family);
  return isIP(address) === isIP(network) && range.check(address, family);
}

describe('installed', () => {
  test('every pod is admitted at the restricted level, and only the worker gets a token', async () => {
    const namespace = await Namespace.create('restricted');
    const notes = await namespace.install({ mcp: { replicaCount: 2 } }, '-f', `${CHART}/values-k3s.yaml`);
    expect(notes).toContain('metaprompt run ');

    const components = async () =>
      (await namespace.get('pods')).map((pod) => pod.metadata.labels['app.kubernetes.io/component']).sort();
    await expect
      .poll(components, { timeout: 30_000 })
      .toEqual(['egress', 'gateway', 'gateway', 'postgres', 'temporal', 'temporal-ui', 'worker']);
    const withToken = (await namespace.get('pods')).filter((pod) =>
      pod.spec.volumes?.some(({ name }) => name.startsWith('kube-api-access')),
    );
    expect(withToken.map((pod) => pod.spec.containers[0].name)).toEqual(['worker']);
    for (const { spec } of await namespace.get('pods'))
      for (const { name, resources } of [...(spec.initContainers ?? []), ...spec.containers])
        expect(resources.requests, name).toHaveProperty('ephemeral-storage');
  });

  test('generated secrets differ between installs, and survive an upgrade', async () => {
    const [one, two] = await Promise.all([Namespace.create(), Namespace.create()]);
    const secretsOf = async (namespace) =>
      Object.assign({}, ...(await namespace.get('secrets', 'app.kubernetes.io/part-of=metaprompt')).map(decoded));
    await Promise.all([one.install({}), two.install({})]);
    const [before, other] = await Promise.all([secretsOf(one), secretsOf(two)]);
    await one.install({ auth: { staticUsers: [{ user: 'carol', token: 'carol-token' }] } });
    const after = await secretsOf(one);

    for (const key of ['run-token-secret', 'admin-token', 'metrics-token', 'password', 'database-url']) {
      expect(before[key].length).toBeGreaterThanOrEqual(40);
      expect(before[key]).not.toBe(other[key]);
      expect(after[key]).toBe(before[key]);
    }
    expect(JSON.parse(after['static-users.json'])).toEqual([
      { user: 'carol', token: 'carol-token' },
      { user: 'admin', token: before['admin-token'], admin: true },
    ]);

    await program('helm', ['uninstall', 'metaprompt', '-n', one.name]);
    await one.install({});
    expect((await secretsOf(one)).password).toBe(before.password);
  });

  test('host paths are refused until the namespace allows them', async () => {
    const namespace = await Namespace.create('restricted');
    const values = {
      ...NO_PLANE,
      gitSync: { enabled: true },
      repos: [REPO],
      vcs: { secrets: { big: { token: 'forge-token' } } },
    };
    await expect(namespace.install(values)).rejects.toThrow(
      /host paths \(gitSync\) are not allowed.*enforce=privileged/s,
    );

    await namespace.kubectl(
      'label',
      '--overwrite',
      'namespace',
      namespace.name,
      'pod-security.kubernetes.io/enforce=privileged',
    );
    expect(await namespace.install(values)).toContain('need the "privileged" Pod Security level');
    await expect
      .poll(() => namespace.names('pods'), { timeout: 30_000 })
      .toEqual([expect.stringMatching(/^metaprompt-git-sync-/)]);
    expect(JSON.stringify(await namespace.get('pods,configmaps'))).not.toContain('forge-token');
  });

  test.each(['eks', 'gke'])('the API server accepts the values for %s, and the plane their config', async (cloud) => {
    const namespace = await Namespace.create();
    const objects = await render(
      { namespace: namespace.name, image: { registry: 'registry.example/team' } },
      '-f',
      `${CHART}/values-${cloud}.yaml`,
    );
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
    await program('kubectl', ['create', '--dry-run=server', '--validate=strict', '-f', '-'], list);
    expect(configOf(objects).kubernetes.image.registry).toBe('registry.example/team');
  });
});

describe('rendered', () => {
  test('values reach the config as text', async () => {
    const awkward = 'a: "b"\n{{ c }} #';
    const config = configOf(
      await render({
        limits: { maxDepth: 2 },
        runs: { scheduleSeconds: 7, nodeSelector: { pool: 'agents' } },
        harnesses: [{ name: 'shell', resources: { limits: { cpu: 2 } } }],
        config: { skills: [{ name: 'odd', content: awkward }] },
      }),
    );
    expect(config).toMatchObject({
      executor: 'kubernetes',
      planeUrl: 'http://metaprompt-mcp.metaprompt.svc:3333',
      limits: { maxDepth: 2 },
      kubernetes: { scheduleSeconds: 7, nodeSelector: { pool: 'agents' } },
      harnesses: [{ resources: { limits: { cpu: '2' } } }],
      skills: [{ content: awkward }],
    });
  });

  test('sign-in, apps and triggers reach the config, and only the gateway gets the token for exchanges', async () => {
    const extra = { name: 'vault', grant: 'token-exchange', tokenUrl: 'https://vault.example/token' };
    const apps = { github: { appId: 7 }, extras: [extra], tokenFile: '/var/run/secrets/metaprompt/token' };
    const pipeline = { harness: 'stub', agents: [{ prompt: 'exit:done' }] };
    const objects = await render({
      auth: { apps, oidc: { issuer: 'https://login.example', audience: 'metaprompt' } },
      triggers: [{ name: 'fix', owner: 'alice', repo: 'big', on: { label: 'agent' }, pipeline }],
    });
    expect(configOf(objects)).toMatchObject({
      oidc: { issuer: 'https://login.example' },
      github: { appId: 7 },
      oidcApps: { tokenFile: apps.tokenFile, apps: [extra] },
      triggers: [{ name: 'fix' }],
    });
    const identityOf = (name) =>
      named(objects, 'Deployment', name).spec.template.spec.volumes.find((volume) => volume.name === 'identity');
    expect(identityOf('metaprompt-mcp').projected.sources).toEqual([
      { serviceAccountToken: { path: 'token', audience: 'metaprompt' } },
    ]);
    expect(identityOf('metaprompt-worker')).toBeUndefined();
  });

  test('a late probe cannot take the only Postgres or Temporal out of its Service', async () => {
    const objects = await render({});
    const bundled = [
      named(objects, 'StatefulSet', 'metaprompt-postgres'),
      named(objects, 'Deployment', 'metaprompt-temporal'),
    ];
    for (const container of bundled.flatMap(({ spec }) => spec.template.spec.containers)) {
      expect(container).toHaveProperty('startupProbe');
      expect(container).not.toHaveProperty('readinessProbe');
    }
  });

  test('a password of any shape makes a valid database URL', async () => {
    const password = 'p@ss/w:rd #+%';
    const url = new URL(
      decoded(named(await render({ memory: { postgres: { password } } }), 'Secret', 'metaprompt-memory'))[
        'database-url'
      ],
    );
    expect([url.host, decodeURIComponent(url.password)]).toEqual(['metaprompt-postgres:5432', password]);
  });

  test('with outside services and your own Secrets, nothing is bundled or generated', async () => {
    const objects = await render({
      auth: { existingSecret: 'our-tokens' },
      vcs: { existingSecret: 'our-forge' },
      memory: { enabled: false, existingSecret: 'our-database' },
      temporal: {
        enabled: false,
        address: 'team.example:7233',
        namespace: 'team.abc12',
        credentials: { secret: 'our-temporal', apiKey: true },
      },
    });
    const ofKinds = (...kinds) =>
      objects.filter(({ kind }) => kinds.includes(kind)).map(({ metadata }) => metadata.name);
    expect(ofKinds('Secret', 'StatefulSet', 'Deployment')).toEqual([
      'metaprompt-egress',
      'metaprompt-mcp',
      'metaprompt-worker',
    ]);
    const { env } = named(objects, 'Deployment', 'metaprompt-worker').spec.template.spec.containers[0];
    expect(
      Object.fromEntries(env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom.secretKeyRef.name])),
    ).toMatchObject({
      DATABASE_URL: 'our-database',
      TEMPORAL_ADDRESS: 'team.example:7233',
      TEMPORAL_NAMESPACE: 'team.abc12',
      TEMPORAL_TLS: '1',
      TEMPORAL_API_KEY: 'our-temporal',
    });
    expect(configOf(objects).kubernetes.planeSecrets.sort()).toEqual([
      'our-database',
      'our-forge',
      'our-temporal',
      'our-tokens',
    ]);
  });

  test("an outside database's CA reaches each of its clients, and its direct URL the plane", async () => {
    const directUrl = 'postgres://me@db.example/ours';
    const objects = await render({
      memory: { enabled: false, url: 'postgres://me@pooler.example/ours', directUrl, caSecret: 'our-ca' },
      temporal: { database: { host: 'db.example', user: 'me', passwordSecret: 'our-password' } },
    });
    const podOf = (name) => named(objects, 'Deployment', name).spec.template.spec;
    const envOf = ({ env }) => Object.fromEntries(env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom]));
    /** The Secret and key that a container finds at a path. */
    function sourceOf(pod, { volumeMounts }, file) {
      const mount = volumeMounts.find(({ mountPath }) => file.startsWith(`${mountPath}/`));
      const volume = pod.volumes.find(({ name }) => name === mount.name);
      return (volume.projected?.sources ?? [volume]).flatMap(({ secret }) =>
        (secret?.items ?? []).flatMap(({ key, path }) =>
          `${mount.mountPath}/${path}` === file ? `${secret.name ?? secret.secretName} ${key}` : [],
        ),
      );
    }
    const { database, kubernetes } = configOf(objects);
    for (const pod of ['metaprompt-mcp', 'metaprompt-worker'].map(podOf)) {
      expect(sourceOf(pod, pod.containers[0], database.caFile)).toEqual(['our-ca ca.crt']);
      const { name, key } = envOf(pod.containers[0]).DATABASE_DIRECT_URL.secretKeyRef;
      expect(decoded(named(objects, 'Secret', name))[key]).toBe(directUrl);
    }
    const temporal = podOf('metaprompt-temporal');
    const [schema, server] = [temporal.initContainers[0], temporal.containers[0]];
    expect(envOf(schema)).toMatchObject({ SQL_TLS: 'true', SQL_TLS_DISABLE_HOST_VERIFICATION: 'false' });
    expect(envOf(server)).toMatchObject({ SQL_TLS_ENABLED: 'true', SQL_HOST_VERIFICATION: 'true' });
    expect(sourceOf(temporal, schema, envOf(schema).SQL_TLS_CA_FILE)).toEqual(['our-ca ca.crt']);
    expect(sourceOf(temporal, server, envOf(server).SQL_CA)).toEqual(['our-ca ca.crt']);
    expect(kubernetes.planeSecrets).toContain('our-ca');
  });

  test.each([
    [{ memory: { caSecret: 'ours' } }, /caSecret is for an outside PostgreSQL/],
    [{ memory: { directUrl: 'postgres://db' } }, /directUrl goes with memory.url/],
    [{ mcp: { replicas: 2 } }, /'replicas' not allowed/],
    [{ storage: { mode: 'disk' } }, /storage\/mode/],
    [{ memory: { enabled: false } }, /set memory.url or memory.existingSecret/],
    [{ temporal: { address: 'elsewhere:7233' } }, /also set temporal.enabled=false/],
    [{ memory: NO_PLANE.memory }, /the bundled Temporal has no PostgreSQL/],
    [{ temporal: { credentials: { secret: 'ours' } } }, /at least one of apiKey/],
    [{ auth: { apps: { github: { privateKey: 'key' } } } }, /credential in a ConfigMap/],
    [{ config: { vcsSecrets: {} } }, /credential in a ConfigMap/],
    [{ repos: [{ name: 'r', url: 'https://me:token@git.example/r' }] }, /credential in a ConfigMap/],
    [{ gitSync: { enabled: true } }, /needs an entry in repos/],
  ])('%j is refused', async (values, message) => {
    await expect(render(values)).rejects.toThrow(message);
  });

  // No test cluster here enforces policies, so this reads them as a network plug-in would.
  test("the NetworkPolicy lets runs reach the gateway, DNS and the internet, and nothing of the plane's or the cloud's", async () => {
    const objects = await render();
    const podOf = (name) =>
      objects.find((object) => object.metadata.name === name && object.spec?.template).spec.template.metadata.labels;
    const run = { 'app.kubernetes.io/managed-by': 'metaprompt-harnessjob' };
    const selects = (selector, labels) =>
      Object.entries(selector.matchLabels).every(([key, value]) => labels[key] === value) &&
      (selector.matchExpressions ?? []).every(
        ({ key, operator, values }) => values.includes(labels[key]) === (operator === 'In'),
      );
    const isPeer =
      (target) =>
      ({ podSelector, ipBlock }) =>
        typeof target === 'string'
          ? ipBlock && within(target, ipBlock.cidr) && !ipBlock.except.some((cidr) => within(target, cidr))
          : podSelector && selects(podSelector, target);
    const allows = (type, own, other, port) => {
      const policies = objects.filter(
        ({ kind, spec }) =>
          kind === 'NetworkPolicy' && spec.policyTypes.includes(type) && selects(spec.podSelector, own),
      );
      const rules = policies.flatMap(({ spec }) => spec[type.toLowerCase()] ?? []);
      return (
        policies.length === 0 ||
        rules.some(
          (rule) =>
            ((rule.to ?? rule.from)?.some(isPeer(other)) ?? true) &&
            (rule.ports?.some((entry) => entry.port === port) ?? true),
        )
      );
    };
    const [gateway, worker, postgres, temporal, ui] = ['mcp', 'worker', 'postgres', 'temporal', 'temporal-ui'].map(
      (name) => podOf(`metaprompt-${name}`),
    );

    for (const [target, port] of [
      [gateway, 3333],
      ['10.96.0.10', 53],
      ['203.0.113.7', 443],
      ['2001:db8::7', 443],
    ]) {
      expect(allows('Egress', run, target, port), `${JSON.stringify(target)} ${port}`).toBe(true);
    }
    for (const address of [
      '169.254.169.254',
      'fd00:ec2::254',
      '100.100.100.200',
      '168.63.129.16',
      '10.96.0.1',
      '172.20.0.1',
      '192.168.1.1',
    ]) {
      expect(allows('Egress', run, address, 80), address).toBe(false);
    }
    for (const [pod, port] of [
      [postgres, 5432],
      [temporal, 7233],
      [ui, 8080],
      [worker, 3333],
      [run, 3334],
    ]) {
      expect([allows('Egress', run, pod, port), allows('Ingress', pod, run, port)], `port ${port}`).toEqual([
        false,
        false,
      ]);
    }
    for (const [from, to, port] of [
      [run, gateway, 3333],
      [gateway, postgres, 5432],
      [worker, temporal, 7233],
      [temporal, postgres, 5432],
      [ui, temporal, 7233],
    ]) {
      expect(allows('Ingress', to, from, port), `port ${port}`).toBe(true);
    }

    // A closed run has only the gateway and the egress proxy, which in turn has no more than an open run.
    const [closed, egress] = [{ ...run, 'metaprompt/network': 'closed' }, podOf('metaprompt-egress')];
    const targets = [
      [gateway, 3333],
      [egress, 3128],
      ['10.96.0.10', 53],
      ['203.0.113.7', 443],
      ['169.254.169.254', 80],
      [postgres, 5432],
    ];
    const reachOf = (pod) => targets.map(([target, port]) => allows('Egress', pod, target, port));
    expect(reachOf(closed)).toEqual([true, true, false, false, false, false]);
    expect(reachOf(egress)).toEqual([true, false, true, true, false, false]);
    expect([closed, run].map((pod) => allows('Ingress', egress, pod, 3128))).toEqual([true, false]);
    expect(allows('Ingress', closed, run, 3334)).toBe(false);
    expect(configOf(objects).kubernetes.egressUrl).toBe('http://metaprompt-egress.metaprompt.svc:3128');
    expect(configOf(await render({ networkPolicy: { enabled: false } })).kubernetes.egressUrl).toBeUndefined();
  });
});
