import { expect, test } from 'vitest';
import { git } from '../support/git';
import { makeBare } from '../support/git-servers';
import { usePlane } from '../support/plane';

const bare = makeBare({ 'README.md': 'hello\n' });
const plane = usePlane({ config: { repos: [{ name: 'team', url: bare, writers: ['user:alice'] }] } });

test('a swarm claims, lands a tested change, and ends when it is done', async () => {
  // The stand-in node has any image of this form, and a real one only what the tests have built.
  const ofPods = process.env.REAL_NODE ? 'localhost/metaprompt-runner:test' : 'metaprompt-special:dev';
  const image = plane.namespace ? ofPods : undefined;
  const { id: swarmId } = await plane.call('swarm.start', {
    ...{ name: 'shop', repo: 'team', count: 1, roles: [{ role: 'tester', harness: 'shell' }], image },
    prompt: `set -e; metaprompt call task.claim '{"task":"work"}'; git pull -q
      git rm -q current_tasks/work.lock; echo "\${AGENT_ROLE}" > work; git add work; git commit -qm Work; git push -q; sleep 600`,
    checks: ['grep -q tester work'],
    done: 'test -e work',
  });
  const get = () => plane.call('swarm.get', { swarmId });
  if (plane.namespace) {
    const images = async () => (await plane.namespace.get('harnessjobs')).map(({ spec }) => spec.image);
    await expect.poll(async () => (await images()).length).toBeGreaterThan(2);
    expect(new Set(await images())).toEqual(new Set([image]));
  }

  await expect.poll(get).toMatchObject({ status: 'stopped' });
  expect(await get()).toMatchObject({
    reason: expect.stringMatching(/^the done command passed/),
    turns: 1,
    changes: 1,
    tasksCompleted: 1,
    tasks: [],
  });
  expect(git(bare, ['log', '--format=%s', 'main..swarm/shop'])).toBe('Work\nClaim work\nAdd current_tasks');
});
