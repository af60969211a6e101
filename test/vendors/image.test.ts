import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../support/cli';
import { baseLayer, dockerConfig, LOGIN, layerOf, startImageRegistry } from '../support/image-registry';
import { ownPlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { CLIS } from './clis';

// OpenCode reads the same variables as Claude Code, so it needs a plane of its own.
test.each([[['claude-code', 'codex', 'gemini']], [['opencode']]])(
  '%j work in an image that has no node, bash or git',
  async (names) => {
    const registry = await startImageRegistry();
    const models = await Promise.all(
      names.map((name) => startScriptedModel([CLIS[name].shell(`tool >${name}.txt`), { text: 'Done.' }])),
    );
    onTestFinished(() => Promise.all([registry, ...models].map((server) => server.close())));
    const layers = [baseLayer(), layerOf({ 'usr/bin/tool': '#!/bin/sh\necho of-the-image\n' })];
    const { image } = await registry.push('team/ci', { layers });
    const authFile = join(tempFolder('logins'), 'auth.json');
    writeFileSync(authFile, dockerConfig({ [registry.host]: LOGIN }));
    const plane = await ownPlane({
      config: { images: { allow: [image], authFile } },
      env: Object.assign({}, ...names.map((name, index) => CLIS[name].env(models[index].url))),
    });

    const agents = names.map((harness) => ({ harness, model: CLIS[harness].model, prompt: 'Run the tool.' }));
    const { root } = await plane.pipeline(agents, { repo: 'app', image });
    expect(root.status, root.reason).toBe('succeeded');
    expect((await plane.patch(root.id)).match(/^\+of-the-image$/gm)).toHaveLength(names.length);
  },
);
