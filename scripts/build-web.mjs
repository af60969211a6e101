// Builds the page. Each file's name holds a hash of its content, so browsers keep it for good.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';

const LIBRARIES = [
  ...['@dagrejs/dagre', '@fontsource-variable/inter', 'devlop', 'diff', 'eventsource-parser', 'highlight.js'],
  ...['lowlight', 'preact', 'yaml', 'zod'],
];

export async function buildWeb(folder) {
  const bundle = async (entryPoints, options) => {
    const { metafile } = await build({
      entryPoints,
      outdir: join(folder, 'assets'),
      entryNames: '[name]-[hash]',
      bundle: true,
      minify: true,
      metafile: true,
      target: 'es2023',
      loader: { '.woff2': 'file' },
      logLevel: 'warning',
      ...options,
    });
    const fileOf = (entry) => Object.keys(metafile.outputs).find((file) => metafile.outputs[file].entryPoint === entry);
    return entryPoints.map((entry) => `assets/${basename(fileOf(entry))}`);
  };

  const [[worker], [styles, icon]] = await Promise.all([
    bundle(['web/graph/layout-worker.ts']),
    bundle(['web/styles/index.css', 'web/icon.svg'], { loader: { '.woff2': 'file', '.svg': 'copy' } }),
  ]);
  const [script] = await bundle(['web/main.tsx'], {
    format: 'esm',
    splitting: true,
    inject: ['web/buffer.ts'],
    define: { 'process.env.LAYOUT_WORKER': JSON.stringify(worker) },
  });
  const files = { script, styles, icon };
  const html = readFileSync('web/index.html', 'utf8').replace(/\{(script|styles|icon)\}/g, (_, name) => files[name]);
  writeFileSync(join(folder, 'index.html'), html);
  for (const library of LIBRARIES) {
    const license = readdirSync(`node_modules/${library}`).find((name) => /^license$/i.test(name));
    cpSync(`node_modules/${library}/${license}`, join(folder, 'licenses', basename(library)));
  }
}
