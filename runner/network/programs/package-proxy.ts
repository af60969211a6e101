// The way out for apt while it adds packages to an image. It listens on `socket` in its working folder.
import { createServer } from 'node:http';
import { Outbound } from '../../../core/host/outbound';
import { OutboundProxy } from '../outbound-proxy';

const outbound = new Outbound(JSON.parse(process.argv[2] as string), () => {});
const proxy = new OutboundProxy(() => ({ outbound }));
createServer((request, response) => void proxy.forward(request, response))
  .on('connect', (request, client, head) => void proxy.tunnel(request, client, head))
  .listen('socket', () => console.log('listening'));
process.stdin.resume().once('end', () => process.exit());
