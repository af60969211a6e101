import { statSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import type { z } from 'zod';
import { type ReadDocument, readDocument } from '../core/document';
import { messageOf, orUndefined } from '../core/errors';
import { readUsedFiles, savedFile } from '../core/host/pipeline-files';
import { isSavedName } from '../core/pipelines/uses';
import { CallError } from '../core/protocol/call-error';
import type { GraphArguments } from '../core/runs/launch';
import type { StartFlags } from './current-repo';
import { git } from './git';
import { readInput } from './input';

export interface PipelineFile<Value> {
  /** With the files that it uses. */
  value: Value;
  /** Absent for a saved pipeline that the plane is to find. */
  locate?: ReadDocument<Value>['locate'];
}

export function topOfCheckout(): string | undefined {
  const top = git(['rev-parse', '--show-toplevel']);
  return top.ok ? top.out : undefined;
}

/** Reads a file, or stdin for `-`. A name that is no file is that of a saved pipeline, which is looked for at `savedAt`. */
export async function readPipeline<Value extends Partial<GraphArguments>>(
  given: string,
  schema: z.ZodType<Value>,
  flags: StartFlags,
  savedAt: 'checkout' | 'plane' = 'checkout',
): Promise<PipelineFile<Value>> {
  // The checkout's own files are of no use to a launch that starts elsewhere.
  const top = flags.repo === undefined && !flags.ref ? topOfCheckout() : undefined;
  const isName = isSavedName(given) && (orUndefined(() => statSync(given).isDirectory()) ?? true);
  const saved = isName && top && savedAt === 'checkout' ? savedFile(top, given) : undefined;
  if (isName && !saved) return { value: schema.parse({ uses: given }) };

  const path = saved ? relative('.', saved) : given;
  const bytes = await readInput(path).catch((error) => {
    throw new Error(`cannot read the pipeline file: ${messageOf(error)}`);
  });
  const document = readDocument(path === '-' ? 'stdin' : path, bytes, schema);
  const { name = saved && given, repo } = document.value;
  const files = readUsedFiles(document, { folder: dirname(path), top: repo ? undefined : top });
  return { value: { ...document.value, name, files }, locate: document.locate };
}

/** The repo to give `chooseStart`: false if every step names its own. */
export function repoOf({ repo, agents }: Partial<GraphArguments>): string | false | undefined {
  return repo ?? (agents?.every((step) => step.repo) ? false : undefined);
}

/** The plane's refusal, with the line of the file that it is about. `skip` leaves out the start of its path. */
export function located(error: unknown, { locate }: PipelineFile<unknown>, skip = 0): unknown {
  return error instanceof CallError && error.path && locate
    ? new CallError(error.status, `${locate(error.path.slice(skip))}: ${error.message}`)
    : error;
}
