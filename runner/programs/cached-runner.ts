// Runs runner.cjs from the bytecode that an earlier runner left in a folder. Compiling is a quarter of a short run.
import { closeSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { orUndefined } from '../../core/errors';
import { writePrivate } from '../../core/host/files';
import { SPARE_TITLE } from '../../core/host/run-folder';

const [folder = ''] = process.argv.splice(2, 1);
const filename = join(dirname(process.argv[1] as string), 'runner.cjs');
const source = openSync(filename, 'r');
// V8 takes any source of the same length for the same one.
const cacheFile = join(folder, String(fstatSync(source).ctimeMs));
const cachedData = orUndefined(() => readFileSync(cacheFile));
const script = new Script(`(function (require) {${readFileSync(source, 'utf8')}\n})`, { filename, cachedData });
closeSync(source);

// At the exit, the bytecode includes the functions that the run has called.
if (!cachedData || script.cachedDataRejected)
  process.once('exit', (code) => {
    // A spare has called next to none, and a runner that fails may have a full disk.
    if (code !== 0 || process.title === SPARE_TITLE) return;
    // V8 takes bytecode only from a process with the same flags, and an attempt changes this one.
    setFlagsFromString('--semi-space-growth-factor=2');
    orUndefined(() => writePrivate(cacheFile, script.createCachedData()));
  });
script.runInThisContext()(require);
