import { existsSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { orUndefined } from '../../core/errors';
import { readIfPresent, writePrivate } from '../../core/host/files';
import { newId } from '../../core/host/ids';
import { Serial } from '../../core/host/promises';
import type { Conflict, LaunchSpec, NewSnapshot, RunnerBoot, SideReport, Snapshot } from '../../core/protocol/runner';
import { SO_FAR } from '../../core/repos/snapshots';
import { describeLeaks, remedyForLeaks } from '../../core/secrets/leaks';
import { oneLine, shellQuote } from '../../core/text';
import { leaveIfDiskIsFull } from '../attempt/full-disk';
import type { PlaneClient } from '../plane-client';
import type { Paths } from '../sandbox/sandbox';
import { Stage } from '../verdict/stage';
import { CHECKPOINT_INDEX, SNAPSHOT_INDEX } from './capture';
import { addOrigin, download, fetchHistory, initRepository, originUrl, repointSettings } from './checkout';
import { commitSurvey, withResultAside } from './commit';
import { Contents } from './contents';
import { GitFailed, type GitShell } from './git-shell';
import { AS_POINTERS } from './lfs/files';
import { addRefs } from './refs';
import { repairRepository } from './repair';
import { searchForSecrets } from './secrets';
import { OPENED_STAMP, READY_STAMP, SetupFiles } from './setup-files';
import { SideUploads } from './side-uploads';
import { type Survey, surveyWorkspace } from './survey';
import { uploadFile } from './upload';

/** `jj git init` makes this many operations. */
const JJ_INITIAL_OPERATIONS = 1;

export interface Saved extends SideReport {
  /** Absent if nothing has changed since the last one. The plane has its pack, but is yet to be told of it. */
  snapshot?: NewSnapshot;
  survey: Survey;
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
  private readonly tasks = new Serial();
  private readonly initialized: Promise<unknown>;
  private readonly readyFile: string;
  /** Holds the last merge with its children that the agent was given. */
  private readonly adoptedFile: string;
  private readonly stage: Stage;
  readonly contents: Contents;
  private readonly sideUploads: SideUploads;
  /** The survey of the files, kept from the harness's end until they can change again. */
  private settled?: Survey;
  private isOnStage = false;
  /** This file exists once `.git` has been repaired, and says what work was lost with it. */
  private readonly repairedFile: string;
  readonly setupFiles: SetupFiles;
  /** An earlier attempt has left its files here. */
  readonly kept: boolean;

  /** Begins the set-up that needs no launch spec, so that it overlaps with the claim. */
  constructor(private readonly options: WorkspaceOptions) {
    this.readyFile = join(options.boot.folder, 'checked-out');
    this.kept = existsSync(this.readyFile);
    const { shell, boot, host } = options;
    this.adoptedFile = join(boot.folder, 'adopted');
    this.repairedFile = join(boot.folder, 'repaired');
    this.sideUploads = new SideUploads(shell, boot.folder, (snapshot) => this.upload(snapshot, 'side'));
    this.contents = new Contents({
      ...{ ...options, folder: boot.folder, host: host.workspace, inside: options.inside.workspace },
      launch: () => ({ repo: this.spec.repo, base: this.spec.base, snapshotId: this.last?.id }),
    });
    this.stage = new Stage(this.contents.top, boot.folder, this.contents);
    this.setupFiles = new SetupFiles(shell, boot.folder, host.workspace);
    // An empty script gets the shell's sandbox going.
    this.initialized = this.tasks.run<unknown>(() =>
      this.kept || boot.prepared ? shell.run(':') : initRepository(shell, !!boot.jj),
    );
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
      await shell.run(
        `${unlock}; ${borrow}; ${repointSettings(childUrl)}; ${url ? `git remote set-url origin ${url}` : ':'} || :`,
      );
      await this.withRepair(() => addRefs(shell, this.options.plane, spec.repo?.refs, spec.base));
      await this.withRepair(() => this.stage.close());
      return;
    }
    await Promise.all([this.initialized, this.fetch()]);
    await shell.run(
      `: >${shell.path(OPENED_STAMP)}; ${addOrigin(spec, childUrl)} && ${AS_POINTERS} git checkout -q -f -B ${shellQuote(spec.repo?.branch ?? 'main')} ${this.head} -- && : >${shell.path(READY_STAMP)}`,
    );
    await this.contents.checkOut();
    await this.contents.stageConflicts(this.conflicts);
    if (spec.checkpoint) await this.record(spec.checkpoint);
    writeFileSync(this.readyFile, '');
  }

  /** Runs `setup`, and records what it did to the files. */
  async setUp<Value>(run: () => Promise<Value>): Promise<Value> {
    await this.tasks.run(() => this.withRepair(() => this.beginSetup()));
    try {
      return await run();
    } finally {
      await this.tasks.run(() => this.withRepair(() => this.finishSetup()));
    }
  }

  /** Surveys what the harness has left. Later calls reuse that survey until `unsettle`. */
  settle(): Promise<Survey> {
    return this.tasks.run(async () => {
      this.settled ??= await this.withRepair(() => this.searchedSurvey(true));
      return this.settled;
    });
  }

  unsettle(): void {
    if (!this.isOnStage) this.settled = undefined;
  }

  /** Lets `use` change the files for a check, and then puts them back. */
  async onStage<Value>(use: (stage: Stage) => Promise<Value>): Promise<Value> {
    const checkouts = this.settled?.checkouts.flatMap(({ inWorkspace }) => inWorkspace ?? []) ?? [];
    this.isOnStage = true;
    try {
      const { include } = await this.setupFiles.captureOptions();
      await this.tasks.run(() =>
        this.stage.open({
          maxFileBytes: this.spec.limits.maxFileBytes,
          checkouts,
          include,
          fixed: this.setupFiles.keptOut,
        }),
      );
      return await use(this.stage);
    } finally {
      await this.tasks.run(() => this.withRepair(() => this.stage.close()));
      this.isOnStage = false;
    }
  }

  /** Resets the workspace to a clean checkout of this commit. */
  clean(commit: string): Promise<unknown> {
    const branch = shellQuote(this.spec.repo?.branch ?? 'main');
    const checkOut = `${AS_POINTERS} git checkout -q -f -B ${branch} ${commit} -- && git clean -q -ffdx -e /.jj`;
    return this.withRepair(() => this.options.shell.run(checkOut).then(() => this.contents.checkOut()));
  }

  /** Uploads the work as it stands and has the plane record it. */
  publish(): Promise<void> {
    return this.tasks.run(async () => {
      const { snapshot, survey } = await this.withRepair(async () => {
        const current = this.settled ?? (await this.searchedSurvey(false));
        const { leaks = [], resetTo } = current.secrets ?? {};
        // A child would start from it, and could not take it out of the history.
        if (leaks.length) throw new Error(`${describeLeaks(leaks)}; first ${remedyForLeaks(leaks, resetTo)}`);
        return this.snapshot(current, SO_FAR);
      });
      if (survey.loss) throw new Error(survey.loss);
      if (survey.dropped.length)
        throw new Error(
          `its history lacks the work that it started from; bring that back with "git merge ${survey.start.slice(0, 12)}" first`,
        );
      if (snapshot) await this.record(snapshot);
    });
  }

  /** Uploads the work in case this machine is lost. It becomes part of the history only if that happens. */
  checkpoint(): Promise<void> {
    const { shell, plane } = this.options;
    return this.tasks.run(async () => {
      if (this.setupFiles.isRunning) return;
      const survey = this.settled ?? (await this.survey(CHECKPOINT_INDEX, true));
      const { capture, conflicts, dropped, operations } = survey;
      // On another machine, nothing would show that these files are no result.
      const isUnfinished = dropped.length > 0 || operations.some((operation) => operation !== 'merge');
      const beside = isUnfinished ? await this.withResultAside(survey, SO_FAR) : survey;
      await this.sideUploads.ifNew(beside.side, async () =>
        plane.post('/checkpoint', await this.prepareSideWork(beside)),
      );
      const state = `${capture.head} ${capture.tree}`;
      const before = this.checkpointed;
      if (isUnfinished || state === before?.state) return;
      const head = await commitSurvey(shell, survey, this.head, this.subject(SO_FAR), this.superseded);
      if (head === this.head) return;
      const snapshot = { id: newId('snap'), head, parentId: before?.id ?? this.last?.id, conflicts };
      await this.upload(snapshot, 'checkpoint', before?.tree);
      await plane.post('/checkpoint', { snapshot });
      this.checkpointed = { id: snapshot.id, state, tree: capture.tree };
      this.superseded = true;
    });
  }

  /** Uploads the files as a snapshot outside the run's history. Returns nothing if another run could not start from them. */
  async saveAside(): Promise<Pick<Saved, 'snapshot'> | undefined> {
    const survey = await this.settle();
    const { loss, dropped, operations, secrets } = survey;
    if (loss || dropped.length || secrets?.leaks.length || operations.some((each) => each !== 'merge'))
      return undefined;
    const { snapshot } = await this.tasks.run(() => this.snapshot(survey, SO_FAR, 'turn'));
    return { snapshot };
  }

  /** Uploads the work at the end of an attempt. */
  save(summary: string): Promise<Saved> {
    return this.tasks.run(() =>
      this.withRepair(async () => {
        await this.stage.close();
        await this.finishSetup();
        const survey = this.settled ?? (await this.searchedSurvey(true));
        // Files that lack earlier steps' work would undo it downstream, so they are kept as a side branch only.
        const isMoved = survey.dropped.length > 0 && !this.spec.isSession;
        const saved = isMoved
          ? { survey: await this.withResultAside(survey, summary) }
          : await this.snapshot(survey, summary);
        return { ...saved, ...(await this.prepareSideWork(saved.survey)) };
      }),
    );
  }

  /** Moves the files from the snapshot `from` to a merge that includes it. Later edits to them stop it. */
  adopt(from: string | undefined, to: Snapshot): Promise<boolean> {
    const { shell, plane } = this.options;
    return this.tasks.run(async () => {
      if (this.isOnStage) throw new Error('its check is running');
      if (from !== this.last?.id) return false;
      this.settled = undefined;
      await shell.run(await download(shell, plane, to.id));
      await this.contents.adopt(this.head, to);
      await this.setupFiles.giveWay(await shell.changedPaths(this.head, to.head));
      await shell.run(`GIT_INDEX_FILE=${SNAPSHOT_INDEX} ${AS_POINTERS} git read-tree -m -u ${this.head} ${to.head} &&
        cp -p ${SNAPSHOT_INDEX} .git/index && git update-ref HEAD ${to.head}`);
      await this.contents.fill(this.contents.top);
      await this.contents.update(to.id);
      await this.contents.stageConflicts(to.conflicts);
      await this.record(to);
      writePrivate(this.adoptedFile, to.head);
      return true;
    });
  }

  private async beginSetup(): Promise<void> {
    const { maxFileBytes } = this.spec.limits;
    await this.setupFiles.begin(maxFileBytes);
    for (const submodule of await this.contents.submodules())
      await this.contents.setupOf(submodule).begin(maxFileBytes);
  }

  private async finishSetup(): Promise<void> {
    if (!this.setupFiles.isRunning) return;
    const conflictedIn = (folder: string): string[] =>
      this.conflicts.flatMap(({ path }) => (path.startsWith(folder) ? path.slice(folder.length) : []));
    for (const submodule of await this.contents.submodules()) {
      const files = this.contents.setupOf(submodule);
      if (files.isRunning) await files.finish(conflictedIn(submodule.path));
    }
    await this.setupFiles.finish(conflictedIn(''));
  }

  private withResultAside(survey: Survey, summary: string): Promise<Survey> {
    return withResultAside(this.options.shell, survey, this.subject(summary), statSync(this.readyFile).mtimeMs);
  }

  private prepareSideWork({ side }: Survey): Promise<SideReport> {
    return this.sideUploads.prepare(side, this.last ?? { head: this.head });
  }

  private async record(snapshot: NewSnapshot): Promise<void> {
    await this.options.plane.post('/work', snapshot);
    this.last = snapshot;
    this.checkpointed = undefined;
    this.superseded = false;
  }

  private fetch(): Promise<void> {
    const { shell, plane, inside, boot } = this.options;
    const { spec, last: snapshot } = this;
    return fetchHistory(shell, plane, { spec, snapshot, objects: inside.objects, copyObjects: boot.inPod });
  }

  /** An agent can damage or delete `.git`. Its files and branches are still its work. */
  private async withRepair<Value>(task: () => Promise<Value>): Promise<Value> {
    try {
      return await task();
    } catch (error) {
      if (!(error instanceof GitFailed)) throw error;
      leaveIfDiskIsFull(error);
      const { shell, boot, childUrl } = this.options;
      const fetch = (): Promise<void> => this.fetch();
      const origin = addOrigin(this.spec, childUrl);
      const loss = await repairRepository({ shell, fetch, head: this.head, hasJj: !!boot.jj, addOrigin: origin });
      writePrivate(this.repairedFile, readIfPresent(this.repairedFile) || (loss ?? ''));
      await this.setupFiles.excludeAgain();
      this.checkpointed = undefined;
      this.unsettle();
      return task();
    }
  }

  private async survey(index: string, withSideWork: boolean): Promise<Survey> {
    const { spec } = this;
    const lost = readIfPresent(this.repairedFile);
    const survey = await surveyWorkspace({
      ...{
        ...this.options,
        spec,
        index,
        withSideWork,
        base: spec.base,
        setup: this.setupFiles,
        contents: this.contents,
      },
      ...{ since: this.head, known: this.conflicts, usedJj: this.usedJj(), wasRepaired: lost !== undefined },
      start: readIfPresent(this.adoptedFile) ?? spec.start ?? spec.base,
      openedAt: statSync(this.readyFile).mtimeMs,
    });
    return { ...survey, loss: survey.loss ?? (lost || undefined) };
  }

  private async searchedSurvey(withSideWork: boolean): Promise<Survey> {
    const { searchesSecrets, base } = this.spec;
    const { contents } = this;
    await contents.update();
    const survey = await this.survey(SNAPSHOT_INDEX, withSideWork);
    return searchesSecrets ? searchForSecrets({ ...this.options, contents, since: this.head, base }, survey) : survey;
  }

  private async snapshot(survey: Survey, summary: string, ref = 'snapshot'): Promise<Saved> {
    const { conflicts } = survey;
    const commit = (mustBeNew: boolean): Promise<string> =>
      commitSurvey(this.options.shell, survey, this.head, this.subject(summary), mustBeNew);
    let head = await commit(conflicts.length !== this.conflicts.length);
    // Work that was undone after a checkpoint must not come back with it.
    if (head === this.head && this.superseded) head = await commit(true);
    if (head === this.head) return { survey };
    const snapshot = { id: newId('snap'), head, parentId: this.last?.id, conflicts };
    await this.upload(snapshot, ref);
    return { snapshot, survey };
  }

  /** A step's name means something to a reader of the history, and a run's id does not. */
  private subject(summary: string): string {
    const step = this.spec.identity.METAPROMPT_SPAWN_KEY;
    return `${step ? `${step}: ` : ''}${oneLine(summary).slice(0, 200)}`;
  }

  private async upload({ id, head }: NewSnapshot, ref: string, storedTree?: string): Promise<void> {
    const { shell, plane } = this.options;
    const haves = [this.head, this.spec.base, storedTree].flatMap((object) => object ?? []);
    const pack = await this.contents.packCommand({ wants: [head], haves });
    // The ref keeps the commit from an agent's `git gc`.
    await shell.run(`${pack} >${shell.path(id)} &&
      git update-ref refs/metaprompt/${ref} ${head}`);
    await uploadFile(shell, plane, id, id);
  }

  private usedJj(): boolean {
    const operations = orUndefined(() =>
      readdirSync(join(this.options.host.workspace, '.jj/repo/op_store/operations')),
    );
    return (operations?.length ?? 0) > JJ_INITIAL_OPERATIONS;
  }
}
