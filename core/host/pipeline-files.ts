// Reads from the disk the files that a pipeline's file uses, to send along with it.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { type ReadDocument, readDocument } from '../document';
import { Refusal } from '../errors';
import { MAX } from '../limits';
import { fileOf, isSavedName, usesIn } from '../pipelines/uses';
import { type GraphArguments, pipelineArguments } from '../runs/launch';
import { decodeText } from '../text';

export interface Whereabouts {
  /** The folder of the pipeline's file. */
  folder: string;
  /** The top of the checkout that the pipeline runs on. Its saved pipelines are read as they stand on the disk. */
  top?: string;
}

function isInside(folder: string, path: string): boolean {
  return !/^\.\.(\/|$)/.test(relative(folder, path));
}

/** The file of a saved pipeline in a checkout, if it has one of that name. */
export function savedFile(top: string, name: string): string | undefined {
  const path = join(top, fileOf(name, '.'));
  return [path, path.replace(/yaml$/, 'yml')].find((each) => existsSync(each));
}

/** Gives the `files` of a launch. A file that is not on the disk is left for the plane to find, or to refuse. */
export function readUsedFiles(
  pipeline: ReadDocument<Partial<GraphArguments>>,
  where: Whereabouts,
): GraphArguments['files'] {
  const home = realpathSync(where.folder);
  const top = where.top ? realpathSync(where.top) : home;
  const texts = new Map<string, string>();
  const readFrom = ({ value, locate }: typeof pipeline, folder: string): void => {
    for (const { uses, path } of usesIn(value)) {
      const refusal = (fault: string): Refusal => new Refusal(400, `${locate(path)}: uses: ${uses} ${fault}`);
      const key = fileOf(uses, folder);
      const file = isSavedName(uses) ? where.top && savedFile(top, uses) : resolve(top, folder, uses);
      if (texts.has(key) || !file || texts.size > MAX.usedFiles) continue;
      const real = existsSync(file) ? realpathSync(file) : file;
      if (uses.startsWith('/') || !(isInside(top, real) || isInside(home, real)))
        throw refusal('must be a path from this file to one that is inside the repository, or beside the pipeline');
      if (!existsSync(file)) {
        if (where.top) throw refusal(`is not there; the path is taken from ${dirname(locate(path))}`);
        continue;
      }
      const stats = statSync(real);
      if (!stats.isFile() || stats.size > MAX.documentBytes)
        throw refusal(`is not a file of at most ${MAX.documentBytes} bytes`);
      const bytes = readFileSync(real);
      texts.set(key, decodeText(key, bytes));
      readFrom(readDocument(key, bytes, pipelineArguments), dirname(key));
    }
  };
  const folder = relative(top, home) || '.';
  readFrom(pipeline, folder);
  return texts.size ? { folder, texts: Object.fromEntries(texts) } : undefined;
}
