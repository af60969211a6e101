// What skopeo does for us. It reads the logins itself, so none is in a command line.
import { createHash } from 'node:crypto';
import { dirname } from 'node:path';
import { Refusal } from '../../../../core/errors';
import { parseReference } from '../../../../core/images/reference';
import { isLoopback } from '../../../../core/network/addresses';
import { type ImageWork, runTool, ToolFailure, type ToolOptions } from './tool';

const ASK_MS = 30_000;
const PULL_MS = 60 * 60_000;
export const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;

/** The registry gave no answer about the image, so a copy in the cache may still be right. */
export class Unreachable extends Refusal {}

export class Registry {
  private readonly host: string;
  private readonly repository: string;

  /** `name` is a full reference. */
  constructor(
    private readonly name: string,
    private readonly work: ImageWork,
    private readonly authFile: string | undefined,
  ) {
    const { registry, path } = parseReference(name);
    this.host = registry;
    this.repository = `${registry}/${path}`;
  }

  async digest(): Promise<string> {
    const hash = createHash('sha256');
    const args = ['inspect', '--raw', ...this.flags(''), `docker://${this.name}`];
    await this.skopeo(args, ASK_MS, (chunk) => hash.update(chunk));
    return `sha256:${hash.digest('hex')}`;
  }

  /** Writes an OCI layout whose one image is tagged `image`. Skopeo checks each part against its digest. */
  async pull(digest: string, layout: string): Promise<void> {
    const options = ['--quiet', '--remove-signatures', '--retry-times', '2', ...this.flags('src-')];
    const ends = [`docker://${this.repository}@${digest}`, `oci:${layout}:image`];
    await this.skopeo(['--tmpdir', dirname(layout), 'copy', ...options, ...ends], PULL_MS);
  }

  /** As with Docker, a registry on loopback needs no certificate. */
  private flags(prefix: string): string[] {
    return [
      ...(this.authFile ? [`--${prefix}authfile`, this.authFile] : []),
      ...(isLoopback(this.host.replace(/:\d+$/, '')) ? [`--${prefix}tls-verify=false`] : []),
    ];
  }

  private async skopeo(args: string[], timeoutMs: number, onOutput?: ToolOptions['onOutput']): Promise<void> {
    const { env, signal } = this.work;
    const timeout = AbortSignal.timeout(timeoutMs);
    await runTool(['skopeo', ...args], { env, signal: AbortSignal.any([signal, timeout]), onOutput }).catch((error) => {
      if (timeout.aborted) throw new Unreachable(409, `${this.host} took over ${timeoutMs / 1000} s; try again`);
      throw error instanceof ToolFailure ? this.explain(error.message) : error;
    });
  }

  private explain(output: string): Error {
    const said = /.*msg="(.*)"/.exec(output)?.[1]?.replaceAll('\\"', '"') ?? output;
    const cause = said.split(': ').slice(-2).join(': ');
    const login = `skopeo login ${this.authFile ? `--authfile ${this.authFile} ` : ''}${this.host}`;
    if (/no space left/i.test(said)) return new Error(said);
    const unreadable = /reading JSON file "([^"]+)".*permission denied/.exec(said)?.[1];
    if (unreadable)
      return new Refusal(
        409,
        `the plane's user cannot read the logins in ${unreadable}; set images.authFile to a file of its own, which may hold just {}`,
      );
    if (/unauthorized|authentication required|access.* denied|denied:|invalid username/i.test(said))
      return new Refusal(
        409,
        `${this.host} refused the login, or hides that it has no such image (${cause}); check the name, or run "${login}" as the plane's user`,
      );
    if (/(manifest|name) unknown|\b404\b/i.test(said))
      return new Refusal(409, `${this.host} has no such image; check its name and its tag`);
    if (/no image found in/i.test(said))
      return new Refusal(409, `it has no build for linux/${ARCHITECTURE}; name an image that has one`);
    if (/unexpected EOF|digest did not match|blob size mismatch/i.test(said))
      return new Unreachable(409, `its download was cut short or damaged (${cause}); try again`);
    return new Unreachable(409, `it cannot be pulled from ${this.host}: ${said}`);
  }
}
