import { once } from 'node:events';
import { connect } from 'node:http2';
import { onTestFinished } from './own-test';

/**
 * Has an HTTP/2 server pass gRPC calls on to the Temporal of `env`, and resolves to its address.
 * Where `statusFor` gives a gRPC status for a call's headers, that is the answer.
 */
export async function relayTemporal(relay, env, statusFor) {
  const backend = connect(`http://${env.TEMPORAL_ADDRESS}`).on('error', () => {});
  relay.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    const status = statusFor(headers);
    if (status)
      return stream.respond(
        { ':status': 200, 'content-type': 'application/grpc', 'grpc-status': status },
        { endStream: true },
      );
    const onward = backend
      .request({ ...headers, ':scheme': 'http', authorization: `Bearer ${env.TEMPORAL_API_KEY}` })
      .on('error', () => stream.close());
    let trailers = {};
    stream.once('close', () => onward.close()).pipe(onward);
    onward
      .once('trailers', (given) => (trailers = given))
      .once('response', (response) => {
        if (stream.closed || stream.destroyed) return;
        if (response['grpc-status']) return stream.respond(response, { endStream: true });
        stream.respond(response, { waitForTrailers: true });
        onward.pipe(stream.once('wantTrailers', () => stream.sendTrailers(trailers)));
      });
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    relay.close();
    backend.destroy();
  });
  return `127.0.0.1:${relay.address().port}`;
}
