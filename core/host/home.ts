import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** Where a plane keeps what. docs/configuration.md describes the entries that users need. */
export class Home {
  readonly root: string;

  constructor(folder?: string) {
    this.root = resolve(folder || process.env.METAPROMPT_HOME || join(homedir(), '.metaprompt'));
  }

  path(...parts: string[]): string {
    return join(this.root, ...parts);
  }

  get tokenFile(): string {
    return this.path('token');
  }

  get urlFile(): string {
    return this.path('url');
  }

  get logFile(): string {
    return this.path('logs', 'plane.log');
  }

  loginFile(harness: string): string {
    return this.path('logins', `${harness}.json`);
  }
}
