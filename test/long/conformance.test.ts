import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { BIN, cleanEnv, start, TOP, tempFolder } from '../support/cli';
import { ALICE, usePlane } from '../support/plane';

const plane = usePlane();

const OF_SESSIONS = ['server-session-lifecycle'];
const OF_HANDSHAKES = [...OF_SESSIONS, 'server-initialize', 'ping', 'tools-list'];

/** By revision, the scenarios that apply. */
const APPLY = {
  '2025-03-26': OF_SESSIONS,
  '2025-06-18': OF_HANDSHAKES,
  '2025-11-25': [...OF_HANDSHAKES, 'dns-rebinding-protection'],
  '2026-07-28': ['server-stateless', 'caching', 'http-header-validation', 'tools-list', 'dns-rebinding-protection'],
};

const SCENARIOS_LEFT_OUT = {
  "they call tools of the suite's own sample server, such as test_simple_text":
    /^(tools-call-|json-schema-2020-12|http-custom-header-)/,
  'the gateway keeps no session and no open stream, so that any replica can take any request': /^server-sse-/,
  'the gateway asks nothing of its clients': /^(elicitation-|input-required-result-)/,
  'it declares only the tools capability': /^(logging-|completion-|resources-|prompts-|sep-2164-resource-)/,
};

/** Single checks of the scenarios that apply. */
const CHECKS_LEFT_OUT = {
  "they call tools of the suite's own sample server": [
    'sep-2575-server-rejects-undeclared-capability',
    'sep-2575-missing-capability-http-400',
    'sep-2575-http-server-no-independent-requests-on-stream',
    'sep-2575-server-no-log-without-loglevel',
  ],
  'it declares only the tools capability, and a listing that does not change': [
    'sep-2549-prompts-list-caching-hints',
    'sep-2549-resources-list-caching-hints',
    'sep-2549-resources-templates-list-caching-hints',
    'sep-2549-resources-read-caching-hints',
    'sep-2575-server-sends-prompts-list-changed-on-subscription',
    'sep-2575-server-sends-tools-list-changed-on-subscription',
  ],
};

/** The suite cannot send a token. This adds one, and passes the rest on as it is, Host included. */
async function startSigningProxy() {
  const proxy = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${ALICE}` };
    const relay = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    incoming.pipe(
      request(`${plane.url}${incoming.url}`, { method: incoming.method, headers }, relay).on('error', () =>
        outgoing.destroy(),
      ),
    );
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}

test.each(Object.keys(APPLY))(
  'the gateway passes all of the conformance suite for %s that applies to it',
  async (revision) => {
    const folder = tempFolder('conformance');
    const suite = [process.execPath, '--import', join(TOP, 'test/support/node-22-fs.mjs'), join(BIN, 'conformance')];
    const flags = ['--url', await startSigningProxy(), '--suite', 'all', '--spec-version', revision, '-o', folder];
    const { stderr } = await start([...suite, 'server', ...flags], { env: cleanEnv() }).done;
    const checksOf = Object.fromEntries(
      readdirSync(folder).map((name) => [
        /^server-(.*)-\d{4}-/.exec(name)[1],
        JSON.parse(readFileSync(join(folder, name, 'checks.json'), 'utf8')),
      ]),
    );
    const applies = (scenario) => !Object.values(SCENARIOS_LEFT_OUT).some((names) => names.test(scenario));
    expect(Object.keys(checksOf).filter(applies).sort(), stderr.slice(-2000)).toEqual(APPLY[revision].toSorted());
    for (const scenario of APPLY[revision]) {
      const checks = checksOf[scenario].filter(({ id }) => !Object.values(CHECKS_LEFT_OUT).flat().includes(id));
      expect(checks.length, scenario).toBeGreaterThan(0);
      expect(
        checks.filter(({ status }) => !['SUCCESS', 'INFO'].includes(status)),
        scenario,
      ).toEqual([]);
    }
  },
);
