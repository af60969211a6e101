import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeSaved, type SavedPipeline, savedNameOf } from '../../../core/pipelines/saved';
import { SAVED_FOLDER } from '../../../core/pipelines/uses';
import { Client, type ClientOptions } from '../../client';
import { excerpt, hint, result } from '../../output';
import { topOfCheckout } from '../../pipeline-file';

/** As they stand on the disk, since that is how "metaprompt pipeline" reads them. */
function ofCheckout(top: string): Promise<SavedPipeline[]> {
  const folder = join(top, SAVED_FOLDER);
  const files = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  return Promise.all(
    files.flatMap((file) => {
      const name = !file.isDirectory() && savedNameOf(file.name);
      const read = async (): Promise<Buffer> => readFileSync(join(folder, file.name));
      return name ? describeSaved({ name, source: 'repository', path: `${SAVED_FOLDER}/${file.name}`, read }) : [];
    }),
  );
}

function describe({ name, source, description, inputs, fault }: SavedPipeline): string {
  const lines = Object.entries(inputs).map(([input, schema]) => {
    const need = 'default' in schema ? `default ${excerpt(JSON.stringify(schema.default), 60)}` : 'required';
    return `    --input ${input}=...  (${need})  ${excerpt(String(schema.description ?? ''), 200)}`.trimEnd();
  });
  const about = fault ? `cannot be read: ${fault}` : description;
  return [`${name} (${source})`, ...(about ? [`    ${excerpt(about, 400)}`] : []), ...lines].join('\n');
}

export async function pipelines(flags: ClientOptions & { repo?: string }): Promise<void> {
  const top = flags.repo ? undefined : topOfCheckout();
  const own = top ? await ofCheckout(top) : [];
  const known = await new Client(flags).call('pipeline.list', { repo: flags.repo });
  const all = [...own, ...known.pipelines.filter(({ name }) => !own.some((other) => other.name === name))];
  result({ pipelines: all }, all.map(describe).join('\n\n'));
  hint(`Start one with "metaprompt pipeline NAME". Your own go in ${SAVED_FOLDER}/NAME.yaml.`);
}
