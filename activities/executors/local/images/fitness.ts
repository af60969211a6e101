import { join } from 'node:path';
import { Refusal } from '../../../../core/errors';
import { ISOLATION } from '../../../../core/host/bubblewrap';
import { imageMounts, statInImage } from '../../../../core/host/image-root';
import { type ImageWork, runTool, ToolFailure } from './tool';

const [GLIBC_LOADER, MUSL_LOADER] =
  process.arch === 'arm64'
    ? ['/lib/ld-linux-aarch64.so.1', '/lib/ld-musl-aarch64.so.1']
    : ['/lib64/ld-linux-x86-64.so.2', '/lib/ld-musl-x86_64.so.1'];
const INSTEAD = 'name an image that is based on Debian, Ubuntu, Fedora or the like';
const TRIAL_MS = 60_000;

/** Refuses an image in which the programs that are brought in beside it cannot run. A service's image needs none. */
export async function requireFit({ bwrap, signal }: ImageWork, root: string, imageTools: string): Promise<void> {
  const has = (path: string): boolean => !!statInImage(root, path)?.isFile();
  if (has(MUSL_LOADER) && !has(GLIBC_LOADER))
    throw new Refusal(409, `it is based on musl, as Alpine is, and a run needs glibc; ${INSTEAD}`);
  if (!has('/bin/sh')) throw new Refusal(409, `it has no shell at /bin/sh; ${INSTEAD}`);
  if (!has(GLIBC_LOADER)) throw new Refusal(409, `it has no glibc, which a run needs; ${INSTEAD}`);
  const mounts = [...imageMounts(root, [imageTools]), '--ro-bind', imageTools, imageTools];
  const trial = [bwrap, ...ISOLATION, ...mounts, '/bin/sh', '-c', '"$0" --version', join(imageTools, 'bin/node')];
  await runTool(trial, { signal: AbortSignal.any([signal, AbortSignal.timeout(TRIAL_MS)]) }).catch((error) => {
    if (signal.aborted) throw error;
    const cause = error instanceof ToolFailure ? error.message : 'its shell does not end';
    throw new Refusal(409, `programs do not start in it (${cause}); name an image with glibc 2.28 or newer`);
  });
}
