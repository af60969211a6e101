import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { Client } from '@temporalio/client';
import { Registry } from 'prom-client';
import { Refusal } from '../../core/errors';
import { sha256 } from '../../core/host/ids';
import { sendJson } from '../../core/host/streams';
import { tokenOf } from '../../mcp-gateway/auth/authenticate';
import type { Gateway } from '../../mcp-gateway/context';
import { failureOf } from '../../mcp-gateway/routes/http';
import { Database } from '../../store/database';
import type { Role } from '../up';
import { healthProbe } from './health';
import { startMetrics } from './metrics';

export interface Monitoring {
  /** Serves /readyz and /metrics, and hands all else to `app`. */
  inFrontOf(app: RequestListener): RequestListener;
  close(): Promise<void>;
}

export function startMonitoring(gateway: Gateway, temporal: Client, role: Role, env: NodeJS.ProcessEnv): Monitoring {
  const { config, database, draining } = gateway;
  const probeDb = new Database(database.address, database.log);
  const health = healthProbe(probeDb, temporal);
  const scrape = startMetrics({ config, role, events: database.events, probeDb, health });
  const readers = new Set(
    [env.METAPROMPT_METRICS_TOKEN?.trim(), ...config.staticUsers.map(({ admin, token }) => admin && token)].flatMap(
      (token) => (token ? sha256(token) : []),
    ),
  );

  async function readiness(_request: IncomingMessage, response: ServerResponse): Promise<void> {
    const services = await health();
    // Without Temporal a gateway still hears its runners, and keeps what it is asked in the outbox.
    const ready = !draining.aborted && services.postgres && (services.temporal || role === 'gateway');
    sendJson(response, ready ? 200 : 503, { ready, ...services });
  }

  async function metrics(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!readers.has(sha256(tokenOf(request))))
      throw new Refusal(401, 'metrics need METAPROMPT_METRICS_TOKEN, or the token of an admin in the config');
    const text = await scrape();
    response.writeHead(200, { 'content-type': Registry.PROMETHEUS_CONTENT_TYPE }).end(text);
  }

  const routes = new Map([
    ['/readyz', readiness],
    ['/metrics', metrics],
  ]);
  return {
    inFrontOf: (app) => (request, response) => {
      const route = routes.get(request.url?.split('?', 1)[0] ?? '');
      if (!route) return app(request, response);
      route(request, response).catch((error) => {
        const { status, message } = failureOf(gateway, error);
        sendJson(response, status, { error: message });
      });
    },
    close: () => probeDb.close(),
  };
}
