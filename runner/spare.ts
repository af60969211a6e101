import { readFileSync } from 'node:fs';
import { SPARE_TITLE } from '../core/host/run-folder';
import type { RunnerBoot } from '../core/protocol/runner';
import { makeFolders } from './attempt/variables';
import { holdMonitor } from './bounds/client';
import { writeTemplate } from './workspace/checkout';

/**
 * The local executor starts a runner ahead of need. It does what it can without a run, and then waits
 * on stdin, which closes if none comes. Paths are relative, since its folder may be moved meanwhile.
 */
export async function localBoot(templateFile: string, isEarly: boolean): Promise<RunnerBoot> {
  process.title = SPARE_TITLE;
  writeTemplate(JSON.parse(readFileSync(templateFile, 'utf8')), makeFolders({ folder: '.' }).workspace);
  if (isEarly) await holdMonitor();
  const boot: RunnerBoot = JSON.parse(readFileSync(0, 'utf8') || process.exit(0));
  process.title = `metaprompt-runner ${boot.runId}`;
  return boot;
}
