// Reads the pipelines that a launch uses, and those that they use in turn.
import { posix } from 'node:path';
import { type ReadDocument, readDocument } from '../../core/document';
import { type ArgumentPath, Refusal } from '../../core/errors';
import { MAX } from '../../core/limits';
import { fileOf, isSavedName, usesIn } from '../../core/pipelines/uses';
import { type GraphArguments, type PipelineArguments, pipelineArguments } from '../../core/runs/launch';
import { refusalAt } from '../../core/schema';
import { unknownName } from '../../core/suggest';
import type { ServiceContext } from '../context';
import { findCommitted } from '../repos/committed-files';
import { findSaved, type RepoAt } from './saved';

export interface UsedFile extends ReadDocument<PipelineArguments> {
  name: string;
  folder: string;
  isBuiltIn: boolean;
}

/** Says where in `file` a refusal lies, and makes it one of the `uses` at `path`. */
export function locatedIn(file: UsedFile, error: unknown, path?: ArgumentPath): unknown {
  if (!(error instanceof Refusal)) return error;
  return new Refusal(error.status, `${file.locate(error.path ?? [])}: ${error.message}`, path);
}

export class UsedFiles {
  private readonly files = new Map<string, UsedFile>();

  /** `given` came with the call, and wins over the repo's. `repo` is asked only if it is needed. */
  constructor(
    private readonly context: ServiceContext,
    private readonly given: Record<string, string>,
    private readonly repo: () => Promise<RepoAt | undefined>,
  ) {}

  /** A file that `load` has read. */
  get(uses: string, folder: string): UsedFile {
    return this.files.get(fileOf(uses, folder)) as UsedFile;
  }

  /** `users` are the files that have led to this one. */
  async load(pipeline: Partial<GraphArguments>, folder: string, users: readonly string[] = []): Promise<void> {
    for (const use of usesIn(pipeline)) {
      const key = fileOf(use.uses, folder);
      if (users.includes(key)) {
        const cycle = [...users.slice(users.indexOf(key)), key].join(' -> ');
        throw refusalAt(use.path, `cycle in uses: ${cycle}; to repeat steps, use a loop`);
      }
      if (this.files.has(key)) continue;
      if (this.files.size === MAX.usedFiles)
        throw refusalAt(use.path, `the pipeline uses over ${MAX.usedFiles} files; join some of them`);
      const file = await this.read(use.uses, key).catch((error) => {
        throw error instanceof Refusal ? refusalAt(use.path, error.message, error.status) : error;
      });
      this.files.set(key, file);
      await this.load(file.value, file.folder, [...users, key]).catch((error) => {
        throw locatedIn(file, error, use.path);
      });
    }
  }

  private async read(uses: string, key: string): Promise<UsedFile> {
    const { path, bytes, isBuiltIn = false } = await this.find(uses, key);
    const document = readDocument(path, bytes, pipelineArguments);
    if (!document.value.agents) throw new Refusal(400, `${path}: has no agents; list its steps under "agents"`);
    const name = document.value.name ?? posix.basename(key).replace(/\.(ya?ml|json)$/, '');
    return { ...document, name, folder: posix.dirname(key), isBuiltIn };
  }

  private async find(uses: string, key: string): Promise<{ path: string; bytes: Uint8Array; isBuiltIn?: boolean }> {
    if (Object.hasOwn(this.given, key)) return { path: key, bytes: Buffer.from(this.given[key] as string) };
    if (/^\.\.(\/|$)/.test(key) || uses.startsWith('/'))
      throw new Refusal(400, `${uses} is outside the repository; name a file inside it, or beside the pipeline`);
    const repo = await this.repo();
    if (isSavedName(uses)) {
      const saved = await findSaved(this.context, repo);
      const found = saved.find(({ name }) => name === uses);
      if (found) return { path: found.path, bytes: await found.read(), isBuiltIn: found.source === 'built-in' };
      throw new Refusal(
        404,
        unknownName(
          'pipeline',
          uses,
          saved.map(({ name }) => name),
        ),
      );
    }
    if (!repo) throw new Refusal(400, `${uses} is a file, and the launch has no repo to read it from; give one`);
    const [found] = await findCommitted(this.context, repo, repo.commit, [key.replace(/\/$/, '')]);
    if (!found) throw new Refusal(404, `commit ${repo.commit.slice(0, 8)} has no ${key}; commit it, or mend the path`);
    return { path: key, bytes: await found.read() };
  }
}
