// A run's own image knows nothing of Metaprompt. Two init containers bring in what the runner needs, from the
// scripts in docker/toolbox, and see whether it works there.
import type { V1Container, V1ContainerStatus, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import type { Config } from '../../../core/config';
import { imageOf } from '../../../core/config/kubernetes';
import { builtInHarness } from '../../../core/harnesses/harnesses';
import { oneLine } from '../../../core/text';
import type { Launch } from '../executor';
import { IMAGE_CHECK_CONTAINER, TOOLBOX_CONTAINER } from './names';

const TOOLBOX = '/opt/toolbox';
const [TOOLS, ACCOUNTS] = ['toolbox', 'accounts'];
const FILLING = '/run/filling';

export const START_IN_OWN_IMAGE = ['/bin/sh', `${TOOLBOX}/start.sh`];
export const TOOLBOX_VOLUMES: V1Volume[] = [TOOLS, ACCOUNTS].map((name) => ({ name, emptyDir: {} }));
export const TOOLBOX_MOUNTS: V1VolumeMount[] = [
  { name: TOOLS, mountPath: TOOLBOX, readOnly: true },
  ...['passwd', 'group'].map((file) => ({ name: ACCOUNTS, mountPath: `/etc/${file}`, subPath: file, readOnly: true })),
];

/** The image whose programs serve the run. It is never the run's own, which whoever launches it chooses. */
export function trustedImageOf({ kubernetes }: Config, { run, harness }: Launch): string {
  if (!run.definition.image) return imageOf(kubernetes, harness);
  // A verdict needs no CLI, and a CLI of one's own that has no image is taken to be in the run's.
  const hasCli = !run.definition.gates && (harness.image || builtInHarness(harness.name));
  return imageOf(kubernetes, hasCli ? harness : { name: 'shell' });
}

/** `common` has what they share with the runner's container. */
export function toolboxContainers(config: Config, launch: Launch, common: Partial<V1Container>): V1Container[] {
  const { image } = launch.run.definition;
  if (!image) return [];
  return [
    {
      ...common,
      name: TOOLBOX_CONTAINER,
      image: trustedImageOf(config, launch),
      command: ['/bin/sh', `${TOOLBOX}/copy.sh`, FILLING],
      workingDir: '/',
      volumeMounts: [{ name: TOOLS, mountPath: FILLING }],
    },
    {
      ...common,
      name: IMAGE_CHECK_CONTAINER,
      image,
      command: ['/bin/sh', `${TOOLBOX}/check-image.sh`, FILLING],
      workingDir: '/',
      volumeMounts: [
        { name: TOOLS, mountPath: TOOLBOX, readOnly: true },
        { name: ACCOUNTS, mountPath: FILLING },
      ],
    },
  ];
}

export const OTHER_ARCHITECTURE =
  "it is for another architecture than the node's; build it for that one too, or choose other nodes with nodeSelector";

/** Why one of the two containers has failed. A container runtime has its own words for a shell that does not start. */
export function faultOfToolbox({ name, state }: V1ContainerStatus, image: string | undefined): string {
  const words = oneLine(state?.terminated?.message ?? '') || `exit code ${state?.terminated?.exitCode}`;
  if (name === TOOLBOX_CONTAINER) {
    const advice = words.includes('copy.sh') ? "; build that image again, from this release's" : '';
    return `cannot copy the runner from ${image}: ${words}${advice}`;
  }
  const cause = /exec format error/i.test(words)
    ? OTHER_ARCHITECTURE
    : /exec.*\/bin\/sh.*no such file/i.test(words)
      ? 'it has no shell at /bin/sh; use an image that has, such as Debian or Ubuntu'
      : words;
  return `cannot use the image ${image}: ${cause}`;
}
