import { readDocument } from '../document';
import { Refusal } from '../errors';
import { pipelineArguments } from '../runs/launch';
import type { InputSchemas } from './inputs';
import { isSavedName } from './uses';

export interface SavedFile {
  name: string;
  source: 'repository' | 'built-in';
  path: string;
  read(): Promise<Buffer>;
}

export interface SavedPipeline extends Pick<SavedFile, 'name' | 'source'> {
  description?: string;
  inputs: InputSchemas;
  /** Why it cannot be read. */
  fault?: string;
}

/** The name of the saved pipeline in a file of this name, if it is such a file. */
export function savedNameOf(fileName: string): string | undefined {
  const name = /^(.+)\.ya?ml$/.exec(fileName)?.[1];
  return name && isSavedName(name) ? name : undefined;
}

/** One broken file must not hide the others. */
export async function describeSaved({ name, source, path, read }: SavedFile): Promise<SavedPipeline> {
  try {
    const { description, inputs = {} } = readDocument(path, await read(), pipelineArguments).value;
    return { name, source, description, inputs };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { name, source, inputs: {}, fault: error.message };
  }
}
