import { request as send } from 'node:http';
import { startServer } from './servers';

/** Stands for a Service: it takes turns among `targets`, and sends no request twice. With `tls`, for an ingress. */
export async function startBalancer(tls) {
  const targets = new Set();
  let turn = 0;
  const server = await startServer(
    (request, response) => {
      const { url, method, headers } = request;
      const target = [...targets][turn++ % targets.size];
      request.target = target;
      const onward = send(`${target.url}${url}`, { method, headers, agent: false }, (answer) =>
        answer.on('error', () => response.destroy()).pipe(response.writeHead(answer.statusCode, answer.headers)),
      ).on('error', () => response.destroy());
      response.once('close', () => onward.destroy());
      request.pipe(onward);
    },
    0,
    tls,
  );
  return { ...server, targets };
}
