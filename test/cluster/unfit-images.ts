// Images that cannot work.
import { readFileSync } from 'node:fs';
import { dockerConfig, LOGIN, layerOf, programFiles } from '../support/image-registry';

export const PULL_SECRET = 'registry-login';

export function givePullSecret({ namespace }, host) {
  return namespace.create({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/dockerconfigjson',
    metadata: { name: PULL_SECRET },
    stringData: { '.dockerconfigjson': dockerConfig({ [host]: LOGIN }) },
  });
}

/** A shell that runs, with no glibc loader where other programs look for one, and with musl's name in its place. */
function muslLayer() {
  const [glibc, musl] = ['/lib64/ld-linux-x86-64.so.2', '/lib/ld-musl-x86_64.so.1'];
  const { [`usr${glibc}`]: loader, ...files } = programFiles('/bin/sh');
  const shell = readFileSync('/bin/sh', 'latin1').replace(glibc, musl.padEnd(glibc.length, '\0'));
  const links = { bin: { link: 'usr/bin' }, lib: { link: 'usr/lib' } };
  return layerOf({ ...files, ...links, [`usr${musl}`]: loader, 'usr/bin/sh': Buffer.from(shell, 'latin1') });
}

function armLayer() {
  const [MACHINE_OFFSET, ARM64] = [18, 183];
  const shell = readFileSync('/bin/sh');
  shell.writeUInt16LE(ARM64, MACHINE_OFFSET);
  return layerOf({ 'bin/sh': shell });
}

/** By name: what to push, and the reason that a run in it must get. */
export const UNFIT = {
  musl: [() => ({ layers: [muslLayer()] }), /cannot use the image \S+musl:1: it is built on musl.*Debian/],
  bare: [() => ({ layers: [layerOf({ note: 'no shell' })] }), /cannot use the image \S+bare:1: it has no shell/],
  arm: [() => ({ layers: [armLayer()], architecture: 'arm64' }), /arm:1.*another architecture than the node's/],
};
