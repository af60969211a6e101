import { z } from 'zod';
import { checkoutFields } from '../repos/repo-file';
import { workspaceFields } from '../runs/launch';
import { name, section, text, variableName } from '../schema';
import { accessKeys } from './access';
import { githubKeys } from './github';
import { harnessKeys, usersAndGroups } from './harnesses';
import { kubernetesKeys } from './kubernetes';
import { limits } from './limits';
import { memory } from './memory';
import { period, repoRuleFields, vcsSecret } from './repos';
import { retention } from './retention';

const subjects = z.array(text(256)).max(1000);
const notAnOption = text(4096).regex(/^[^-\s]/, 'must not be empty or start with "-" or a space');

export const repoFields = {
  name,
  url: notAnOption.describe('A path on the plane, or an HTTPS or SSH URL.'),
  ref: notAnOption.optional().describe("The branch that runs start from. Default: the repository's HEAD."),
  readers: subjects.optional(),
  writers: subjects.optional(),
  ...workspaceFields,
  ...checkoutFields,
  ...repoRuleFields,
};

const repo = section({
  ...repoFields,
  readers: subjects.default(['*']),
  writers: subjects.default([]),
  period: period.optional(),
  // The mirror is asked for these at every launch.
  currentSha: z.string().optional(),
  currentGeneration: z.string().optional(),
  // It has no effect. A home whose config still has it must open.
  allowIncomplete: z.boolean().optional().meta({ deprecated: true }),
});

const staticUser = section({
  user: text(200).min(1),
  token: z.string().min(1),
  groups: z.array(z.string()).default([]),
  admin: z.boolean().default(false),
});

const secret = section({
  name: variableName,
  fromEnv: variableName.optional(),
  file: z.string().optional(),
  ...usersAndGroups,
}).refine(({ fromEnv, file }) => !(fromEnv && file), 'give fromEnv or file, not both');

const asset = section({
  name,
  volume: z
    .string()
    .regex(
      /^((pvc|hostPath|configMap|secret):.+|emptyDir(:Memory)?)$/,
      'must be pvc:, hostPath:, configMap: or secret: with a name or path, or emptyDir',
    ),
  mountPath: z.string().startsWith('/'),
  readers: subjects.default(['*']),
});

const sandbox = section({
  enabled: z.boolean().default(true),
  /** More files and folders that runs may read. */
  readable: z.array(z.string()).default([]),
  /** Private or local hosts that runs may reach whatever their `network`, as `host`, `*.domain` or `host:port`. */
  allowHosts: z.array(z.string()).default([]),
});

const database = section({
  caFile: z.string().min(1).optional().describe("A PEM file with the CAs of an outside Postgres's certificate."),
});

const notifications = section({
  allowHosts: z
    .array(z.string())
    .default([])
    .describe("Private or local hosts that anyone's webhooks may reach, as host or host:port."),
});

function uniquelyNamed<Item extends z.ZodType<{ name: string }>>(item: Item): z.ZodArray<Item> {
  return z.array(item).superRefine((items, context) => {
    const index = items.findIndex(
      (entry, position) => items.findIndex((other) => other.name === entry.name) < position,
    );
    if (index >= 0)
      context.addIssue({ code: 'custom', path: [index, 'name'], message: `duplicate name "${items[index]?.name}"` });
  });
}

export const configSchema = section({
  executor: z.enum(['local', 'kubernetes']).default('local'),
  /** Where runners reach the gateway, if not at the address that it listens on. */
  planeUrl: z.url().optional(),
  /** Where people reach the Temporal UI of an outside server. */
  temporalUiUrl: z.url().optional(),
  database: database.prefault({}),
  staticUsers: z.array(staticUser).default([]),
  runTokenSecret: z.string().min(1).optional(),
  repos: uniquelyNamed(repo).optional(),
  vcsSecrets: z.record(z.string(), vcsSecret).default({}),
  secrets: uniquelyNamed(secret).default([]),
  assets: uniquelyNamed(asset).default([]),
  sandbox: sandbox.prefault({}),
  notifications: notifications.prefault({}),
  limits: limits.prefault({}),
  memory: memory.prefault({}),
  retention: retention.prefault({}),
  ...accessKeys,
  ...githubKeys,
  ...harnessKeys,
  ...kubernetesKeys,
});

export type Config = z.infer<typeof configSchema>;
export type Repo = z.infer<typeof repo>;
export type StaticUser = z.infer<typeof staticUser>;
