// Saved pipelines: those of a repo at one commit, and those that ship with the package.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { describeSaved, type SavedFile, type SavedPipeline, savedNameOf } from '../../core/pipelines/saved';
import { SAVED_FOLDER } from '../../core/pipelines/uses';
import type { ServiceContext } from '../context';
import { findCommitted } from '../repos/committed-files';

/** This module runs as part of a file in `dist/`, where the build puts `examples/pipelines`. */
const BUILT_IN_FOLDER = new URL('./pipelines/', import.meta.url);

export interface RepoAt {
  url: string;
  commit: string;
}

/** A repo's own pipeline hides a built-in one of the same name. */
export async function findSaved(context: ServiceContext, repo: RepoAt | undefined): Promise<SavedFile[]> {
  const own = repo ? await findCommitted(context, repo, repo.commit, [`${SAVED_FOLDER}/`]) : [];
  const files: Omit<SavedFile, 'name'>[] = [
    ...own.map((file) => ({ ...file, source: 'repository' as const })),
    ...readdirSync(BUILT_IN_FOLDER).map((file) => ({
      path: `built-in/${file}`,
      source: 'built-in' as const,
      read: async () => readFileSync(new URL(file, BUILT_IN_FOLDER)),
    })),
  ];
  const saved = new Map<string, SavedFile>();
  for (const file of files) {
    const name = savedNameOf(posix.basename(file.path));
    if (name && !saved.has(name)) saved.set(name, { ...file, name });
  }
  return [...saved.values()];
}

export async function listSaved(context: ServiceContext, repo: RepoAt | undefined): Promise<SavedPipeline[]> {
  const pipelines: SavedPipeline[] = [];
  for (const file of await findSaved(context, repo)) pipelines.push(await describeSaved(file));
  return pipelines;
}
