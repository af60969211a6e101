import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { readJson, writeJson } from '../../core/host/files';
import { newId } from '../../core/host/ids';
import { Serial } from '../../core/host/promises';
import type { Conversation, LaunchSpec, TurnReport } from '../../core/protocol/runner';
import type { PlaneClient } from '../plane-client';
import type { GitShell } from '../workspace/git-shell';
import { uploadFile } from '../workspace/upload';

/** Keeps an agent's conversation on disk for a later attempt here, and uploads it for one on another machine. */
export class ConversationKeeper {
  private readonly file: string;
  private state: Conversation;
  private saved: string;
  private readonly checkpoints = new Serial();

  constructor(
    folder: string,
    private readonly spec: LaunchSpec,
    private readonly shell: GitShell,
    private readonly plane: PlaneClient,
  ) {
    this.file = join(folder, 'conversation.json');
    const { name } = spec.harness;
    // After a switch to a fallback, what is kept may be another CLI's, which this one cannot resume.
    const own = (kept?: Conversation): Conversation | undefined =>
      (kept?.harness ?? name) === name ? kept : undefined;
    const stored = { heard: -1, failedChecks: 0, ...own(spec.conversation), harness: name };
    this.state = { ...(own(readJson(this.file)) ?? stored), harness: name, blobId: stored.blobId };
    this.saved = JSON.stringify(stored);
    if (spec.previous === 'failed') this.state.failedChecks = 0;
  }

  get current(): Readonly<Conversation> {
    return this.state;
  }

  update(change: Partial<Conversation>): void {
    this.state = { ...this.state, ...change };
    writeJson(this.file, this.state);
  }

  /** Brings the harness's files into a home that has never had them. */
  async restore(): Promise<void> {
    if (existsSync(this.file) || !this.state.blobId) return;
    await this.plane.call({ method: 'GET', path: '/conversation' }, (response) =>
      pipeline(response, this.shell.createFile('conversation')),
    );
    // If they are damaged the harness will not resume, and starts afresh.
    await this.shell.run(`tar -xzf ${this.shell.path('conversation')} -C "$HOME" || :`);
    this.update({});
  }

  /** Has the plane keep the conversation as it stands, and with `turn` keep it for good. */
  checkpoint(turn?: TurnReport): Promise<void> {
    return this.checkpoints.run(async () => {
      const conversation = await this.upload('checkpoint');
      if (conversation || turn) await this.plane.post('/checkpoint', { conversation, turn });
    });
  }

  /** Uploads the harness's files if they have changed. Returns the state, unless the plane has it already. */
  async upload(occasion: 'checkpoint' | 'last'): Promise<Conversation | undefined> {
    const { shell } = this;
    const state = { ...this.state };
    // The globs are ours or the operator's, and the shell is meant to expand them.
    const patterns = this.spec.harness.conversationPaths
      ?.map((path) => `./${path.replace(/[^\w/.*?[\]-]/g, '\\$&')}`)
      .join(' ');
    if (state.id && patterns) {
      const [stamp, next, archive] = ['conversation-stamp', 'conversation-next', 'conversation'].map((name) =>
        shell.path(name),
      );
      const unchanged = state.blobId ? `[ -e ${stamp} ] && [ -z "$(find "$@" -newer ${stamp} | head -n 1)" ]` : 'false';
      // The pause outlasts a tick of the clock that dates files. After the last upload nothing is being written.
      const mark = occasion === 'checkpoint' ? `touch ${next}; sleep 0.02;` : '';
      // Tar exits with 1 if a file grew while it was read, which is no failure here.
      const packed =
        await shell.line(`(cd "$HOME" && set -- && for path in ${patterns}; do [ ! -e "$path" ] || set -- "$@" "$path"; done
        [ $# = 0 ] || { ${unchanged}; } || { ${mark} tar -czf ${archive} "$@" || [ $? = 1 ] && echo packed; })`);
      if (packed) {
        state.blobId = newId('conv');
        await uploadFile(shell, this.plane, 'conversation', state.blobId);
        if (mark) await shell.run(`mv ${next} ${stamp}`);
        this.state.blobId = state.blobId;
      }
    }
    if (JSON.stringify(state) === this.saved || !this.spec.harness.agent) return undefined;
    this.saved = JSON.stringify(state);
    return state;
  }
}
