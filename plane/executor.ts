import type { Executor } from '../activities/executors/executor';
import type { KubernetesOptions } from '../activities/executors/kubernetes';
import { LocalExecutor } from '../activities/executors/local';
import type { LocalOptions } from '../activities/executors/local/boot';
import { checkSandbox } from '../activities/executors/local/sandbox-check';
import { installImageTools } from './tools';

/** Nothing else in the plane knows which executor is in use. */
export async function createExecutor(options: Omit<LocalOptions, 'imageTools'> & KubernetesOptions): Promise<Executor> {
  const { config, toolsFolder } = options;
  if (config.executor === 'kubernetes') {
    // The Kubernetes client takes half a second to load, which a local plane is spared.
    return (await import('../activities/executors/kubernetes')).createKubernetesExecutor(options);
  }
  if (config.sandbox.enabled) await checkSandbox(toolsFolder);
  return new LocalExecutor({ ...options, imageTools: (say) => installImageTools(say, options.env) });
}
