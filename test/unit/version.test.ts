import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { version } from '../../package.json';
import { TOP } from '../support/cli';

test("the chart has the package's version, as the release workflow requires", () => {
  expect(parse(readFileSync(join(TOP, 'helm/Chart.yaml'), 'utf8'))).toMatchObject({ version, appVersion: version });
});
