// Runs runner.cjs from compiled code that an earlier runner has left. Node can do this itself only from version 22 on.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { writePrivate } from '../../core/host/files';

const [cacheFolder] = process.argv.splice(2, 1) as [string];
const filename = join(__dirname, 'runner.cjs');
const source = `(function (require) {${readFileSync(filename, 'utf8')}\n})`;
// V8 tells one source from another only by its length.
const cacheFile = join(cacheFolder, `${process.version}-${statSync(filename).ctimeMs}`);

function compile(): Script {
  const { setFlagsFromString }: typeof import('node:v8') = require('node:v8');
  // All of it, and not only the functions that run first.
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  setFlagsFromString('--lazy');
  try {
    writePrivate(cacheFile, script.createCachedData());
  } catch {
    // A full disk is the runner's to report.
  }
  return script;
}

const script = existsSync(cacheFile)
  ? new Script(source, { filename, cachedData: readFileSync(cacheFile) })
  : compile();
script.runInThisContext()(require);
