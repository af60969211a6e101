import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { core, ignoring, STRATEGIC } from './client.mjs';
import { mainProcessOf, prepare, Waiting } from './container.mjs';

/** A test sets these on a pod to have the runner's container, or the proxy's, killed and reported with that reason. */
export const KILL_AS = 'stand-in/kill-as';
export const KILL_PROXY_AS = 'stand-in/kill-proxy-as';

const isSidecar = ({ restartPolicy }) => restartPolicy === 'Always';
const CREATING = { waiting: { reason: 'ContainerCreating' } };

const killReasonOf = (pod, name) => pod.metadata.annotations?.[name === 'model-proxy' ? KILL_PROXY_AS : KILL_AS];

function phaseOf(states) {
  if (states.some(({ waiting }) => waiting)) return 'Pending';
  if (states.some(({ running }) => running)) return 'Running';
  return states.some(({ terminated }) => terminated.exitCode) ? 'Failed' : 'Succeeded';
}

/** What a kubelet does for one pod. */
export class StandInPod {
  /** Both by the container's name. */
  children = new Map();
  states = new Map();
  /** The names of the sidecars whose probes have passed. */
  started = new Set();
  reported = Promise.resolve();

  constructor(pod) {
    this.pod = pod;
    this.at = { namespace: pod.metadata.namespace, name: pod.metadata.name };
    this.folder = `${process.env.CLUSTER_FOLDER}/pods/${pod.metadata.uid}`;
    this.ended = this.liveAll().catch((error) => console.error(this.at.name, error));
  }

  /** A sidecar that ends is not started again. */
  async liveAll() {
    const { initContainers = [], containers } = this.pod.spec;
    const sidecars = [];
    for (const container of initContainers) {
      const life = this.live(container);
      if (isSidecar(container)) {
        sidecars.push(life);
        while (!this.started.has(container.name) && !this.stopping) await sleep(50);
      } else {
        await life;
        if (this.hasFailedToStart()) return;
      }
    }
    await Promise.all(containers.map((container) => this.live(container)));
    this.killAll();
    await Promise.all(sidecars);
  }

  hasFailedToStart() {
    const { initContainers = [] } = this.pod.spec;
    return initContainers.some((each) => !isSidecar(each) && this.states.get(each.name)?.terminated?.exitCode);
  }

  async probe({ name, startupProbe }, start) {
    for (let warned = false; startupProbe; warned = true) {
      if (!this.states.get(name).running) return;
      const probe = start(startupProbe.exec.command);
      const [out, error, [code]] = await Promise.all([text(probe.stdout), text(probe.stderr), once(probe, 'close')]);
      if (code === 0) break;
      if (!warned) await this.warn('Unhealthy', `Startup probe failed: ${out}${error}`);
      await sleep(200);
    }
    this.started.add(name);
    await this.report(name, this.states.get(name));
  }

  update(pod, gone) {
    this.pod = pod;
    const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    for (const [name, child] of this.children) if (killReasonOf(pod, name)) child.kill('SIGKILL');
    if (!gone && !deletionTimestamp) return;
    if (!this.stopping) {
      this.stopping = true;
      for (const main of [...this.children.values()].map(mainProcessOf)) {
        try {
          if (main) process.kill(main, 'SIGTERM');
        } catch {}
      }
      void this.ended.then(() => this.remove());
    }
    setTimeout(() => this.killAll(), Math.max(2, deletionGracePeriodSeconds ?? 0) * 1000).unref();
  }

  /** As a power cut would: the containers die, and nobody hears of it. */
  vanish() {
    this.vanished = true;
    this.stopping = true;
    this.killAll();
  }

  killAll() {
    for (const child of this.children.values()) child.kill('SIGKILL');
  }

  async live(container) {
    const { name } = container;
    const start = await this.whenPrepared(container);
    if (!start || this.stopping)
      return this.report(name, { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } });
    const child = start();
    this.children.set(name, child);
    let output = '';
    const keep = (chunk) => {
      output = (output + chunk).slice(-2048);
    };
    child.stdout.on('data', keep);
    child.stderr.on('data', keep);
    const [[code]] = await Promise.all([
      once(child, 'close'),
      this.report(name, { running: { startedAt: new Date() } }).then(() => {
        if (isSidecar(container)) void this.probe(container, start);
      }),
    ]);
    const exitCode = code ?? 137;
    const reason = killReasonOf(this.pod, name) ?? (exitCode ? 'Error' : 'Completed');
    if (output) console.log(`${this.at.name} ${name}: ${output}`);
    return this.report(name, { terminated: { exitCode, reason, message: exitCode ? output : undefined } });
  }

  async whenPrepared(container) {
    // The chart's own pods are only admitted and scheduled.
    const isRun = this.pod.metadata.labels?.['metaprompt/run'];
    for (let reported; !this.stopping; await sleep(200)) {
      try {
        if (isRun) return await prepare(this.pod, container, this.folder);
      } catch (error) {
        if (!(error instanceof Waiting)) throw error;
        if (reported === error.reason) continue;
        reported = error.reason;
        await this.report(container.name, { waiting: { reason: error.reason, message: error.message } });
        if (error.event) await this.warn('FailedMount', error.event);
      }
    }
    return undefined;
  }

  /** One at a time, so that an older status never follows a newer one. */
  report(name, state) {
    this.states.set(name, state);
    this.reported = this.reported.catch(() => {}).then(() => this.vanished || this.sendStatus());
    return this.reported;
  }

  sendStatus() {
    const statusOf = ({ name, image }) => {
      const state = { waiting: null, running: null, ...(this.states.get(name) ?? CREATING) };
      const started = this.started.has(name);
      return { name, image, imageID: '', ready: Boolean(state.running), started, restartCount: 0, state };
    };
    const containerStatuses = this.pod.spec.containers.map(statusOf);
    const ready = containerStatuses.every((container) => container.ready);
    const status = {
      phase: this.hasFailedToStart() ? 'Failed' : phaseOf(containerStatuses.map(({ state }) => state)),
      conditions: ['Ready', 'ContainersReady'].map((type) => ({ type, status: ready ? 'True' : 'False' })),
      containerStatuses,
      initContainerStatuses: this.pod.spec.initContainers?.map(statusOf),
    };
    return core.patchNamespacedPodStatus({ ...this.at, body: { status } }, STRATEGIC).catch(ignoring(404));
  }

  warn(reason, message) {
    const involvedObject = { kind: 'Pod', ...this.at, uid: this.pod.metadata.uid };
    const body = {
      metadata: { generateName: `${this.at.name}.` },
      type: 'Warning',
      reason,
      message,
      involvedObject,
      lastTimestamp: new Date(),
    };
    return core.createNamespacedEvent({ namespace: this.at.namespace, body });
  }

  async remove() {
    if (this.vanished) return;
    await core.deleteNamespacedPod({ ...this.at, gracePeriodSeconds: 0 }).catch(ignoring(404));
    await rm(this.folder, { recursive: true, force: true });
  }
}
