import { V1MicroTime } from '@kubernetes/client-node';
import { coordination, core, follow, STRATEGIC } from './client.mjs';
import { StandInPod } from './pod.mjs';

const CAPACITY = { cpu: '1000', memory: '4000Gi', 'ephemeral-storage': '4000Gi', pods: '1000' };

/** Plays a kubelet towards the real control plane. */
export class StandInNode {
  pods = new Map();

  constructor(name, { labels, taints } = {}) {
    this.name = name;
    this.node = { metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } }, spec: { taints } };
  }

  async start() {
    const { name } = this;
    const lease = () => ({ metadata: { name }, spec: { holderIdentity: name, renewTime: new V1MicroTime() } });
    const namespace = 'kube-node-lease';
    await core.createNode({ body: this.node });
    await coordination.createNamespacedLease({ namespace, body: lease() });
    const ready = { type: 'Ready', status: 'True', lastHeartbeatTime: new Date() };
    await core.patchNodeStatus(
      { name, body: { status: { capacity: CAPACITY, allocatable: CAPACITY, conditions: [ready] } } },
      STRATEGIC,
    );
    this.renewals = setInterval(
      () => coordination.patchNamespacedLease({ namespace, name, body: lease() }, STRATEGIC).catch(console.error),
      2000,
    );
    const fieldSelector = `spec.nodeName=${name}`;
    const list = () => core.listPodForAllNamespaces({ fieldSelector });
    this.unfollow = await follow('/api/v1/pods', list, (pod, gone) => this.onPod(pod, gone), fieldSelector);
    return this;
  }

  onPod(pod, gone) {
    const { uid } = pod.metadata;
    if (!this.pods.has(uid)) this.pods.set(uid, new StandInPod(pod));
    this.pods.get(uid).update(pod, gone);
  }

  async cutPower() {
    clearInterval(this.renewals);
    await this.unfollow();
    for (const pod of this.pods.values()) pod.vanish();
  }
}
