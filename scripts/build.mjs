// Builds dist/. The CLI and the runner carry their libraries, since they run in sandboxes and pods.
import { chmodSync, cpSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { buildWeb } from './build-web.mjs';

process.chdir(resolve(import.meta.dirname, '..'));
const out = mkdtempSync('dist-');
process.on('exit', () => rmSync(out, { recursive: true, force: true }));

const forNode = { bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' };

/** Runs the module that reads the price library, and returns one with only its result. */
async function reducePrices() {
  const { outputFiles } = await build({
    ...forNode,
    entryPoints: ['core/price-list/data.ts'],
    format: 'esm',
    write: false,
  });
  const { PROVIDERS } = await import(
    `data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`
  );
  return { contents: `export const PROVIDERS = ${JSON.stringify(PROVIDERS)};` };
}
const prices = reducePrices();
const reducedPrices = {
  name: 'reduced-prices',
  setup: (bundler) => bundler.onLoad({ filter: /core.price-list.data\.ts$/ }, () => prices),
};

/** The OAuth client that Gemini CLI publishes. It is Google's, so it is not kept in our source. */
function geminiClient() {
  const folder = 'node_modules/@google/gemini-cli/bundle';
  for (const name of readdirSync(folder).filter((name) => name.endsWith('.js'))) {
    const code = readFileSync(join(folder, name), 'latin1');
    const [id, secret] = ['ID', 'SECRET'].map((part) => code.match(`\\bOAUTH_CLIENT_${part} = "([^"]+)"`)?.[1]);
    if (id && secret) return { id, secret };
  }
  throw new Error(
    `${folder} no longer has OAUTH_CLIENT_ID and OAUTH_CLIENT_SECRET; bring scripts/build.mjs up to date`,
  );
}

const common = { ...forNode, outdir: out, plugins: [reducedPrices] };
const modules = { ...common, format: 'esm', splitting: true, outExtension: { '.js': '.mjs' } };
const planeIsSeparate = {
  name: 'plane-is-separate',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\.\/\.\.\/plane$/ }, () => ({ path: './plane.mjs', external: true })),
};
const noSchemas = {
  name: 'no-schemas',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^zod$/ }, () => ({ errors: [{ text: 'zod would slow the start of every runner' }] })),
};
const withRequire =
  "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);";

const [workflows] = await Promise.all([
  bundleWorkflowCode({
    workflowsPath: resolve('workflows/index.ts'),
    logger: new DefaultLogger('ERROR'),
    preloadModules: ['@temporalio/common', '@temporalio/workflow'],
  }),
  build({
    ...modules,
    entryPoints: { cli: 'cli/main.ts' },
    chunkNames: 'cli-[hash]',
    plugins: [reducedPrices, planeIsSeparate],
    banner: { js: `#!/usr/bin/env node\n${withRequire}` },
    minify: true,
  }),
  build({ ...modules, entryPoints: { plane: 'plane/index.ts' }, chunkNames: 'plane-[hash]', packages: 'external' }),
  build({
    ...common,
    entryPoints: { runner: 'runner/main.ts' },
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    // cached-runner.cjs runs it as a script, which has no import().
    supported: { 'dynamic-import': false },
    plugins: [reducedPrices, noSchemas],
  }),
  // What a harness needs only now and then, and would slow every runner's start.
  build({
    ...common,
    entryPoints: ['runner/**/programs/*.ts'],
    entryNames: '[name]',
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    minify: true,
  }),
  build({
    ...common,
    entryPoints: { 'temporal-auth-proxy': 'plane/embedded/auth-proxy/main.ts' },
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
  }),
  buildWeb(join(out, 'web')),
]);
if (workflows.code.includes('node_modules/zod/'))
  throw new Error('a workflow imports a schema, which cannot load in its sandbox; import only types and pure rules');
writeFileSync(join(out, 'workflows.js'), workflows.code);
writeFileSync(join(out, 'gemini-client.cjs'), `module.exports = ${JSON.stringify(geminiClient())};\n`);
cpSync('store/migrations', join(out, 'migrations'), { recursive: true });
cpSync('examples/pipelines', join(out, 'pipelines'), { recursive: true });
cpSync('examples/app', join(out, 'app'), { recursive: true });

chmodSync(out, 0o755);
chmodSync(join(out, 'cli.mjs'), 0o755);
rmSync('dist', { recursive: true, force: true });
renameSync(out, 'dist');
