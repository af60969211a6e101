// A Debian repository on loopback, and a layer with this machine's apt and dpkg that installs from it.
import { createHash } from 'node:crypto';
import { layerOf, programFiles } from './image-registry';
import { startServer } from './servers';

/** Its one package, `greeter`, has files of another user, as many real ones do. It stands in for MetaMorph's stock ones too. */
export async function startAptRepository() {
  const provides = 'Provides: build-essential, ca-certificates, curl, gettext-base, jq';
  const control = `Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: none\n${provides}\nDescription: Greets\n`;
  const parts = {
    'control.tar': layerOf({ control }),
    'data.tar': layerOf({ 'usr/bin/greet': '#!/bin/sh\necho greetings\n' }, ['--owner=4242', '--group=4242']),
  };
  const member = ([name, bytes]) => [
    Buffer.from(`${name.padEnd(16)}${'0'.padEnd(12)}0     0     100644  ${`${bytes.length}`.padEnd(10)}\`\n`),
    bytes,
  ];
  const deb = Buffer.concat([
    Buffer.from('!<arch>\n'),
    ...Object.entries({ 'debian-binary': Buffer.from('2.0\n'), ...parts }).flatMap(member),
  ]);
  const hash = createHash('sha256').update(deb).digest('hex');
  const served = {
    Packages: `${control}Filename: greeter.deb\nSize: ${deb.length}\nSHA256: ${hash}\n`,
    'greeter.deb': deb,
  };
  const server = await startServer(({ url }, response) => {
    const body = served[url.split('/').at(-1)];
    response.writeHead(body ? 200 : 404, { 'content-length': body?.length ?? 0 }).end(body);
  });

  const methods = ['http', 'store', 'copy', 'gpgv'].map((name) => `/usr/lib/apt/methods/${name}`);
  const folders = [
    'etc/apt/apt.conf.d',
    'etc/apt/preferences.d',
    'var/lib/apt/lists/partial',
    'var/cache/apt/archives/partial',
    'var/log/apt',
    'var/lib/dpkg/updates',
    'var/lib/dpkg/info',
  ];
  const layer = layerOf({
    ...programFiles('apt-get', 'dpkg', 'dpkg-deb', 'dpkg-split', 'tar', 'diff', 'start-stop-daemon', ...methods),
    ...Object.fromEntries(folders.map((name) => [name, {}])),
    'usr/sbin/ldconfig': '#!/bin/sh\n',
    'usr/share/dpkg': { copy: '/usr/share/dpkg' },
    'var/lib/dpkg/status': '',
    'etc/apt/sources.list': `deb [trusted=yes] ${server.url}/ ./\n`,
  });
  return { ...server, layer };
}
