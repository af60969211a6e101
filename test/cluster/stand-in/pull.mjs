import { execFile } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);

/** Unpacks an image of a test's own registry into `folder`. `logins` is the text of a pull Secret. */
export async function pull(image, logins = '{}', folder) {
  if (!image.startsWith('127.0.0.1:')) throw new Error('not found');
  const [authFile, layout, bundle] = ['logins.json', 'layout:image', 'bundle'].map((name) => join(folder, name));
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(authFile, logins);
  await run('skopeo', ['copy', '--src-tls-verify=false', '--authfile', authFile, `docker://${image}`, `oci:${layout}`]);
  await run('umoci', ['raw', 'unpack', '--image', layout, bundle]);
  const { config } = JSON.parse((await run('skopeo', ['inspect', '--config', `oci:${layout}`])).stdout);
  return { config, rootfs: bundle };
}
