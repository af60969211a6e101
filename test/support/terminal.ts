import { spawn } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { expect } from 'vitest';
import { shellQuote } from '../../core/text';
import { CLI } from './cli';
import { onTestFinished } from './own-test';

/** Runs the CLI on a pseudo-terminal, through util-linux's `script`. */
export function onTerminal(args, env, size) {
  return programOnTerminal([process.execPath, CLI, ...args], env, size);
}

export function programOnTerminal(argv, env, { rows = 30, cols = 120 } = {}) {
  const command = `stty rows ${rows} cols ${cols}; exec ${argv.map(shellQuote).join(' ')}`;
  const child = spawn('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
    env: { ...env, TERM: 'xterm-256color', SHELL: '/bin/sh' },
    cwd: '/',
  });
  onTestFinished(() => child.kill('SIGKILL'));
  let raw = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (raw += text));
  return {
    raw: () => raw,
    /** The lines that a terminal of this size has by now, with those that scrolled off its top. */
    async screen() {
      const { Terminal } = (await import('@xterm/headless')).default;
      const terminal = new Terminal({ rows, cols, allowProposedApi: true });
      await new Promise((resolve) => terminal.write(raw, resolve));
      const { active } = terminal.buffer;
      const lines = Array.from({ length: active.length }, (_, row) => active.getLine(row).translateToString(true));
      return lines.join('\n').trimEnd().split('\n');
    },
    type: (keys) => child.stdin.write(keys),
    /** Closes the terminal, as a lost connection does. */
    hangUp: () => child.kill('SIGKILL'),
    until: (text) => expect.poll(() => stripVTControlCharacters(raw)).toMatch(text),
    exited: new Promise((resolve) => child.once('close', resolve)),
  };
}
