// A database never runs a migration twice, so an edit to a released one would reach only new databases.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sha256 } from '../../core/host/ids';
import { TOP } from '../support/cli';

const FOLDER = join(TOP, 'store/migrations');

test('released migrations are as they were, and new ones come after them', () => {
  const released = readFileSync(join(TOP, 'test/release/migrations.sha256'), 'utf8').trimEnd().split('\n');
  const present = readdirSync(FOLDER)
    .sort()
    .map((name) => `${sha256(readFileSync(join(FOLDER, name), 'utf8'))}  ${name}`);
  expect(present.slice(0, released.length), 'undo that, and add a migration with a higher number').toEqual(released);
});
