import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newId } from '../../core/host/ids';
import { MAX } from '../../core/limits';
import type { Completion, Conflict, LaunchSpec, NewSnapshot, RunnerBoot, Snapshot } from '../../core/runner-protocol';
import { oneLine, shellQuote } from '../../core/text';
import type { PlaneClient } from '../plane-client';
import type { Paths } from '../sandbox/sandbox';
import { type Capture, CHECKPOINT_INDEX, captureFiles, SNAPSHOT_INDEX } from './capture';
import { addOrigin, download, fetchHistory, initRepository, originUrl, stageConflicts } from './checkout';
import { GitKilled, type GitShell } from './git-shell';
import { openConflicts } from './open-conflicts';
import { findSideWork } from './side-work';
import { uploadFile } from './upload';

/** `jj git init` makes this many operations. */
const JJ_INITIAL_OPERATIONS = 1;

export interface Saved {
  /** Absent if nothing has changed since the last one. The plane has its pack, but is yet to be told of it. */
  snapshot?: NewSnapshot;
  side?: Completion['side'];
  conflicts: Conflict[];
  /** Says what could not be kept. */
  loss?: string;
}

export interface WorkspaceOptions {
  boot: RunnerBoot;
  shell: GitShell;
  plane: PlaneClient;
  host: Paths;
  inside: Paths;
  childUrl: string;
}

/** A run's checkout. Each snapshot of it descends from the one before, so that later merges find their base. */
export class Workspace {
  private spec!: LaunchSpec;
  private last?: Snapshot;
  /** The newest checkpoint since `last`. The next one's pack holds only what is new to it. */
  private checkpointed?: { id: string; state: string; tree: string };
  /** The plane has a checkpoint that it takes for newer than `last`. */
  private superseded = false;
  private queue: Promise<unknown>;
  private readonly readyFile: string;
  /** An earlier attempt has left its files here. */
  readonly kept: boolean;

  /** Starts on what needs no launch spec. */
  constructor(private readonly options: WorkspaceOptions) {
    this.readyFile = join(options.boot.folder, 'checked-out');
    this.kept = existsSync(this.readyFile);
    const { shell, boot } = options;
    // An empty script gets the shell's sandbox going.
    this.queue = this.kept || boot.prepared ? shell.run(':') : initRepository(shell, !!boot.jj);
    this.queue.catch(() => {});
  }

  get conflicts(): Conflict[] {
    return this.last?.conflicts ?? [];
  }

  get isReady(): boolean {
    return existsSync(this.readyFile);
  }

  private get head(): string {
    return this.last?.head ?? this.spec.base;
  }

  async open(spec: LaunchSpec): Promise<void> {
    const { shell, childUrl } = this.options;
    this.spec = spec;
    this.last = (!this.kept && spec.checkpoint) || spec.snapshot;
    this.superseded = this.kept && !!spec.checkpoint;
    if (this.kept) {
      const url = originUrl(spec, childUrl);
      // What git leaves when it is killed.
      const unlock = `find .git -name objects -prune -o -name '*.lock' -type f -exec rm -f {} + 2>/dev/null`;
      // A home that was restored elsewhere has its mirrors at another path.
      const { objects } = this.options.inside;
      const alternates = '.git/objects/info/alternates';
      const borrow = objects
        ? `[ ! -e ${alternates} ] || printf '%s\\n' ${shellQuote(objects)} >${alternates} || :`
        : ':';
      await shell.run(`${unlock}; ${borrow}; ${url ? `git remote set-url origin ${url}` : ':'} || :`);
      return;
    }
    await Promise.all([this.queue, this.fetch()]);
    await shell.run(
      `${addOrigin(spec, childUrl)} && git checkout -q -f -B ${shellQuote(spec.repo?.branch ?? 'main')} ${this.head} --`,
    );
    await stageConflicts(shell, this.conflicts);
    if (spec.checkpoint) await this.record(spec.checkpoint);
    writeFileSync(this.readyFile, '');
  }

  /** Uploads the work as it stands and has the plane record it. */
  publish(): Promise<void> {
    return this.exclusively(async () => {
      const { snapshot, loss } = await this.snapshot('work so far');
      if (loss) throw new Error(loss);
      if (snapshot) await this.record(snapshot);
    });
  }

  /** Uploads the work in case this machine is lost. It becomes part of the history only if that happens. */
  checkpoint(): Promise<void> {
    const { shell, plane, host } = this.options;
    return this.exclusively(async () => {
      const capture = await captureFiles(shell, host.workspace, this.spec.limits.maxFileBytes, CHECKPOINT_INDEX);
      const state = `${capture.head} ${capture.tree}`;
      const before = this.checkpointed;
      if (state === before?.state) return;
      const head = await this.commit(capture, 'work so far', this.usedJj(), this.superseded);
      if (head === this.head) return;
      const conflicts = await openConflicts(shell, capture, this.head, this.conflicts, this.usedJj());
      const snapshot = { id: newId('snap'), head, parentId: before?.id ?? this.last?.id, conflicts };
      await this.upload(snapshot, 'checkpoint', before?.tree);
      await plane.post('/checkpoint', { snapshot });
      this.checkpointed = { id: snapshot.id, state, tree: capture.tree };
      this.superseded = true;
    });
  }

  /** Uploads the work at the end of an attempt. */
  save(summary: string): Promise<Saved> {
    return this.exclusively(async () => {
      const saved = await this.snapshot(summary);
      const heads = Object.entries(
        await findSideWork(this.options.shell, saved.snapshot?.head ?? this.head, this.usedJj()),
      );
      if (heads.length > MAX.sideBranches)
        saved.loss ??= `only ${MAX.sideBranches} of the ${heads.length} branches and stashes outside the result are kept; merge or delete some`;
      return { ...saved, side: await this.saveSideWork(Object.fromEntries(heads.slice(0, MAX.sideBranches))) };
    });
  }

  /** Moves the files from the snapshot `from` to a merge that includes it. Later edits to them stop it. */
  adopt(from: string | undefined, to: Snapshot): Promise<boolean> {
    const { shell, plane } = this.options;
    return this.exclusively(async () => {
      if (from !== this.last?.id) return false;
      await shell.run(`${await download(shell, plane, to.id)} && GIT_INDEX_FILE=${SNAPSHOT_INDEX} git read-tree -m -u ${this.head} ${to.head} &&
        cp -p ${SNAPSHOT_INDEX} .git/index && git update-ref HEAD ${to.head}`);
      await stageConflicts(shell, to.conflicts);
      await this.record(to);
      return true;
    });
  }

  private async saveSideWork(heads: Record<string, string>): Promise<Completion['side']> {
    const { shell } = this.options;
    const parents = [...new Set(Object.values(heads))].map((head) => `-p ${head}`);
    if (parents.length === 0) return undefined;
    const head = await shell.line(`git commit-tree -m 'Side work' ${parents.join(' ')} ${this.head}^{tree}`);
    const snapshot = { id: newId('snap'), head, parentId: this.last?.id, conflicts: [] };
    await this.upload(snapshot, 'side');
    return { snapshot, heads };
  }

  private exclusively<Value>(task: () => Promise<Value>): Promise<Value> {
    const result = this.queue.then(task, task);
    this.queue = result.catch(() => {});
    return result;
  }

  private async record(snapshot: NewSnapshot): Promise<void> {
    await this.options.plane.post('/work', snapshot);
    this.last = snapshot;
    this.checkpointed = undefined;
    this.superseded = false;
  }

  private fetch(): Promise<void> {
    const { shell, plane, inside, boot } = this.options;
    return fetchHistory(shell, plane, {
      spec: this.spec,
      snapshot: this.last,
      objects: inside.objects,
      copyObjects: boot.inPod,
    });
  }

  private async snapshot(summary: string): Promise<Saved> {
    try {
      return await this.trySnapshot(summary);
    } catch (error) {
      // An agent can delete or damage `.git`. Its files are still its work.
      const { shell, boot, childUrl } = this.options;
      const sound = `[ -d .git/objects ] && git rev-list --objects --quiet -n 1 ${this.head} && git ls-files >/dev/null`;
      const damage = await shell.run(sound).then(
        () => undefined,
        (found) => found,
      );
      if (damage instanceof GitKilled) throw damage;
      if (!damage) throw error;
      await initRepository(shell, !!boot.jj, true);
      await this.fetch();
      await shell.run(`${addOrigin(this.spec, childUrl)} && git reset -q ${this.head} --`);
      return this.trySnapshot(summary);
    }
  }

  private async trySnapshot(summary: string): Promise<Saved> {
    const { shell, host } = this.options;
    const { maxFileBytes } = this.spec.limits;
    const capture = await captureFiles(shell, host.workspace, maxFileBytes, SNAPSHOT_INDEX);
    const usedJj = this.usedJj();
    const conflicts = await openConflicts(shell, capture, this.head, this.conflicts, usedJj);
    const { loss } = capture;

    let head = await this.commit(capture, summary, usedJj, conflicts.length !== this.conflicts.length);
    // Work that was undone after a checkpoint must not come back with it.
    if (head === this.head && this.superseded) head = await this.commit(capture, summary, usedJj, true);
    if (head === this.head) return { conflicts, loss };
    const snapshot = { id: newId('snap'), head, parentId: this.last?.id, conflicts };
    await this.upload(snapshot, 'snapshot');
    return { snapshot, conflicts, loss };
  }

  /** A commit of the captured tree that descends from the last snapshot and from the agent's own commits. */
  private async commit(
    { tree, head, headTree }: Capture,
    summary: string,
    usedJj: boolean,
    mustBeNew: boolean,
  ): Promise<string> {
    const { shell } = this.options;
    let parents = [this.head];
    if (head && head !== this.head) {
      // A commit that jj holds as conflicted is, to git, a heap of `.jjconflict-*` folders.
      const tainted =
        usedJj && (await shell.line(`git rev-list -n 1 --full-history ${head} ^${this.head} -- '.jjconflict-*'`));
      if (!tainted) parents = (await shell.line(`git merge-base --independent ${this.head} ${head}`)).split('\n');
    }
    const isHead = parents.length === 1 && parents[0] === head;
    if (head && isHead && tree === headTree && !mustBeNew) return head;
    const message = shell.give('message', `${this.spec.label}: ${oneLine(summary).slice(0, 200)}\n`);
    const create = `git commit-tree ${parents.map((parent) => `-p ${parent}`).join(' ')} ${tree} <${message}`;
    if (mustBeNew || isHead || parents.length > 1) return shell.line(create);
    return shell.line(
      `if [ "$(git rev-parse ${parents[0]}^{tree})" = ${tree} ]; then echo ${parents[0]}; else ${create}; fi`,
    );
  }

  private async upload({ id, head }: NewSnapshot, ref: string, storedTree?: string): Promise<void> {
    const { shell, plane } = this.options;
    const stored = [this.head, this.spec.base, storedTree].flatMap((object) => (object ? `^${object}` : []));
    // The ref keeps the commit from an agent's `git gc`.
    await shell.run(`printf '%s\\n' ${head} ${stored.join(' ')} | git pack-objects --revs --thin --delta-base-offset --stdout -q >${shell.path(id)} &&
      git update-ref refs/metaprompt/${ref} ${head}`);
    await uploadFile(shell, plane, id, id);
  }

  private usedJj(): boolean {
    try {
      return (
        readdirSync(join(this.options.host.workspace, '.jj/repo/op_store/operations')).length > JJ_INITIAL_OPERATIONS
      );
    } catch {
      return false;
    }
  }
}
