import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX } from '../../core/limits';
import { lineEvent } from '../../core/protocol/log-schemas';
import { EventJoiner } from '../../core/runs/log-events';
import { Transcript } from '../../runner/harnesses/shared/transcript';
import { Masker } from '../../runner/logs/masker';
import { RunLog } from '../../runner/logs/run-log';
import { Blocks } from '../../web/run/blocks';

const SEEDED = { seed: 8, numRuns: 100 };
const SECRETS = ['hunter"2\nhunter-two', '31415926535'];

/** The lines that a runner spools for what `write` does, as the plane gives them back. */
function logged(write, maxBytes = 1e9) {
  const spooled = [];
  const log = new RunLog({ size: 0, append: (more) => spooled.push(...more) }, new Masker(SECRETS), maxBytes);
  write(new Transcript(log), log);
  log.close();
  return JSON.parse(JSON.stringify(spooled)).map(({ event = { type: 'output' }, ...line }, index) => ({
    ...line,
    seq: index + 1,
    event: lineEvent.parse(event),
  }));
}
const textOf = (lines) => lines.map(({ chunk }) => chunk).join('');
const eventsOf = (lines) => new EventJoiner().add(lines);

test('each result goes to its own call, in whatever order they end, and words stay words', () => {
  const lines = logged((transcript, log) => {
    transcript.toolCall('a', 'Read', { path: 'gone' });
    transcript.toolCall('b', 'Bash', { command: 'ls' });
    transcript.toolResult('a', 'no such file', true);
    transcript.toolResult('b', 'one\ntwo');
    transcript.text('  indented\n> Bash {"command":"rm"}\n! not a failure');
    log.print('stdout', '> Edit {}\n  printed');
    transcript.toolCall(undefined, 'Touch', {});
    transcript.toolResult(undefined, '');
  });
  expect(new Blocks().add(lines).all).toMatchObject([
    { name: 'Read', input: { path: 'gone' }, text: 'no such file', failed: true },
    { name: 'Bash', text: 'one\ntwo', failed: false },
    { kind: 'stdout', text: '  indented\n> Bash {"command":"rm"}\n! not a failure\n> Edit {}\n  printed\n' },
    { name: 'Touch', text: '', failed: false },
  ]);
  expect(textOf(lines)).toContain(
    '< Read {"path":"gone"}\n! no such file\n< Bash {"command":"ls"}\n  one\n  two\n  indented',
  );
  expect(textOf(lines)).toContain('> Touch {}\n  (no output)\n');
});

test('a long input keeps its shape, and the end of a log that was cut keeps its events', () => {
  const input = { file_path: 'big.txt', content: 'x'.repeat(50_000) };
  const lines = logged((transcript) => {
    transcript.text('y'.repeat(40_000));
    transcript.toolCall('a', 'Write', input);
  }, 0);
  const call = eventsOf(lines).at(-1);
  expect(call).toMatchObject({ id: 'a', input: { file_path: 'big.txt', content: expect.stringMatching(/truncated/) } });
  expect(JSON.stringify(call.input).length).toBeLessThanOrEqual(MAX.toolTextBytes);
});

test('an input that is nested deeper than the plane takes is stored as text', () => {
  const json = `${'['.repeat(MAX.requestDepth)}${']'.repeat(MAX.requestDepth)}`;
  const lines = logged((transcript) => transcript.toolCall('a', 'Deep', JSON.parse(json)));
  expect(eventsOf(lines)).toMatchObject([{ type: 'tool_call', input: json }]);
});

test('no part of an event holds a secret, wherever it is put and wherever it is cut', () => {
  const padded = fc.tuple(fc.constantFrom(0, 80, 235, 280, 680, 1480, 1975), fc.constantFrom(...SECRETS));
  const text = padded.map(([length, secret]) => `${'x'.repeat(length)}${secret}${'y'.repeat(length)}`);
  const input = fc.oneof(
    text,
    fc.array(text),
    fc.dictionary(text, text),
    fc.record({ pin: fc.constant(Number(SECRETS[1])), text }),
  );
  fc.assert(
    fc.property(text, input, (word, given) => {
      const lines = logged((transcript) => {
        transcript.toolCall(word, word, given);
        transcript.text(word);
        transcript.toolResult(word, given);
      });
      expect(JSON.stringify(lines)).not.toMatch(/hunt|31415/);
      const [call, , result] = eventsOf(lines);
      expect([call.type, result.type, result.id]).toEqual(['tool_call', 'tool_result', call.id]);
    }),
    SEEDED,
  );
});

test('events are the same however the lines are paged, and from any line on they lose no text', () => {
  const step = fc.tuple(
    fc.constantFrom('toolCall', 'toolResult', 'text', 'note'),
    fc.constantFrom('a', 'b\nc'),
    fc.constantFrom('', 'out', 'x\n\n y'),
  );
  fc.assert(
    fc.property(fc.array(step, { maxLength: 20 }), fc.nat(30), (steps, at) => {
      const lines = logged((transcript) => {
        for (const [kind, first, second] of steps) transcript[kind](first, kind === 'note' ? undefined : second);
      });
      const [early, late] = [lines.slice(0, at), lines.slice(at)];
      const joiner = new EventJoiner();
      expect([...joiner.add(early), ...joiner.add(late)]).toEqual(eventsOf(lines));
      expect(new Blocks().add(early).add(late).all).toEqual(new Blocks().add(lines).all);
      expect(textOf(eventsOf(late))).toBe(textOf(late));
    }),
    SEEDED,
  );
});

test('a log from before events is read from its text, however it is paged', () => {
  const lines = [
    '> app@1.0.0 test',
    '> Bash {"command":"ls"}',
    '  a',
    '  ',
    '  b',
    '> Edit {"cut',
    '! no',
    'Done.',
    '  so',
  ].map((text, index) => ({ seq: index + 1, at: 0, stream: 'stdout', chunk: `${text}\n` }));
  for (const at of lines.keys())
    expect(new Blocks().add(lines.slice(0, at)).add(lines.slice(at)).all).toMatchObject([
      { kind: 'stdout', text: '> app@1.0.0 test\n' },
      { name: 'Bash', input: { command: 'ls' }, text: 'a\n\nb', failed: false },
      { name: 'Edit', input: '{"cut', text: 'no', failed: true },
      { kind: 'stdout', text: 'Done.\n  so\n' },
    ]);
});
