import { z } from 'zod';
import { prField } from '../github/pull-request';
import { checkMcpServer, mcpCommandFields } from '../harnesses/mcp-command';
import { toolChoice } from '../harnesses/tool-choice';
import { isReference } from '../images/reference';
import { landArgument } from '../landing/landing';
import { MAX } from '../limits';
import { branchName } from '../repos/branches';
import { httpUrl, id, jsonOfAtMost, name, section, strict, text, variableName } from '../schema';
import { RULES } from '../verdicts/rules';
import { PICK_RULES } from './candidates';
import { EFFORTS } from './effort';
import { DIGEST, DIGEST_FORM } from './subagent';

const A_YEAR = 365 * 86_400;

const storage = z.enum(['pvc', 'tmpfs']);
export type Storage = z.infer<typeof storage>;

const when = z.enum(['success', 'failure', 'always']);
export type When = z.infer<typeof when>;

export const command = text(MAX.commandBytes);
export const prompt = text(MAX.promptBytes);

export const digest = z.string().regex(DIGEST, DIGEST_FORM);

export const budgetUsd = z.number().positive().max(1e9);

const scriptSeconds = z.number().positive().max(2_000_000);

export const protect = z
  .array(
    text(1024)
      .regex(/\S/, 'cannot be blank')
      .refine((glob) => !/^!|(^|\/)\.\.(\/|$)|[\n\r]/.test(glob), 'must be a glob inside the repo, with no "!" or ".."')
      .refine(
        (glob) => glob.split(',').length <= 12 && glob.split('{').length <= 3,
        'has too many choices in braces; list them as separate globs',
      ),
  )
  .max(MAX.listItems)
  .optional()
  .describe('Globs, as in .gitignore, of paths that are put back as they were for the verdict, such as "test/**".');

export const allow = z
  .array(z.enum(RULES))
  .max(MAX.listItems)
  .optional()
  .describe('Rules for results to lift, for a task that is meant to break them.');

const NETWORK_FORM =
  'must be "all", "setup", or a list of hosts such as "example.com", "*.example.com" or "example.com:8443", with no scheme or path; "setup" is the narrowest, and a list includes it';

const host = text(MAX.idBytes)
  .toLowerCase()
  .regex(/^(?!(all|setup|none|off|no|false|true|on|yes)$)(\*\.)?[\w-]+(\.[\w-]+)*(:[1-9]\d{0,4})?$/, NETWORK_FORM)
  .refine((entry) => Number(entry.split(':')[1] ?? 0) < 65_536, NETWORK_FORM);

export const network = z
  .union([z.enum(['all', 'setup']), z.array(host).max(MAX.listItems)], NETWORK_FORM)
  .optional()
  .describe(
    'all (the default) is the public internet. With setup, only the setup command has it. A list of hosts adds those to that. The narrowest of launch, repo and parent holds.',
  );

const IMAGE_FORM = 'is not the name of an image; give one such as "node:22" or "example.com/team/ci:1"';

export const image = z
  .string()
  .regex(/^[A-Za-z0-9][\w./:@-]{0,499}$/, { error: IMAGE_FORM, abort: true })
  .refine(isReference, IMAGE_FORM);

export const packages = z
  .array(
    z
      .string()
      .regex(
        /^[a-z0-9][a-z0-9+.-]{0,199}(?<!-)([:=/][\w+.:~=-]{1,200}(?<!-))?$/,
        'is not the name of a Debian package; give one in each entry, such as "python3"',
      ),
  )
  .max(MAX.listItems);

const variables = z
  .record(
    variableName.refine(
      (key) => !key.startsWith('METAPROMPT_'),
      'is reserved; choose a name that does not start with METAPROMPT_',
    ),
    text(MAX.commandBytes),
  )
  .superRefine(jsonOfAtMost(MAX.envBytes));

const service = section({
  image: image.optional().describe('A container image to run it from, such as "postgres:17".'),
  run: command
    .regex(/\S/, 'cannot be blank')
    .optional()
    .describe("A shell command that starts it. Default: its image's own."),
  env: variables.optional().describe('Its own variables.'),
  ready: command.optional().describe('A shell command that succeeds once it is up. It runs where the service does.'),
  port: z.int().min(1).max(65_535).optional().describe('It is up once this port takes connections.'),
  readySeconds: scriptSeconds.optional().describe('Default 60.'),
}).refine(({ image, run }) => image || run, { path: ['run'], error: 'is required, unless the service has an image' });

export type Service = z.infer<typeof service>;

/** How a workspace is made ready. A repo and a step can each give these. */
export const workspaceFields = {
  image: image.optional().describe('A container image with the tools for the work, such as "node:22".'),
  setup: command.optional().describe('A shell command that runs first, such as "npm ci".'),
  setupSeconds: scriptSeconds.optional().describe('The time that setup has. Default 3600.'),
  setupCache: z.boolean().optional().describe('false runs setup every time, where it would be reused.'),
  services: z
    .record(name, service)
    .superRefine(jsonOfAtMost(MAX.envBytes))
    .optional()
    .describe('Servers, by name, that are started for the agent and for each check.'),
  network,
  protect,
  env: variables.optional().describe('Environment variables. They are stored as given, so put credentials in secrets.'),
  secrets: z
    .array(variableName)
    .max(MAX.listItems)
    .optional()
    .describe("Names of secrets from the plane's config, set as variables and masked in logs."),
};

const effort = z.enum(EFFORTS).optional();

/** What a run, a step and the defaults of a pipeline have in common. */
export const stepFields = {
  harness: id.optional().describe('The agent to run; see harness.list.'),
  prompt: prompt.optional().describe('The task. For the shell harness, a script.'),
  repo: id.optional().describe("A name from repo.list. A child defaults to its parent's."),
  cwd: text(1024)
    .refine(
      (path) => !/^[/~]|(^|\/)\.\.(\/|$)|[\\\n\r]|^\s|\s$/.test(path),
      'must be a folder from the top of the repo, such as "packages/api", with "/" between names and no ".."',
    )
    .optional()
    .describe(
      "The folder of the repo in which the agent, setup and check start. Default: the top, or a child's parent's.",
    ),
  model: id.optional().describe("An id from model.list, or the vendor's own model id."),
  effort: effort.describe("How hard the model reasons, where the CLI has such a setting. Default: the CLI's own."),
  fallback: z
    .array(z.union([id, strict({ harness: id.optional(), model: id.optional(), effort })]))
    .max(MAX.listItems)
    .optional()
    .describe(
      'Harnesses or models that go on with its files, in order, if it is rate limited for long, out of credit or down.',
    ),
  assets: z.array(id).max(MAX.listItems).optional().describe('Names from asset.list, mounted read-only.'),
  config: digest.optional().describe('A bundle of skills, commands and context, from "metaprompt promote".'),
  skills: z
    .array(strict({ name, url: httpUrl.optional(), content: text(MAX.promptBytes).optional() }))
    .max(MAX.listItems)
    .optional()
    .describe('A name alone refers to skill.list.'),
  mcpServers: z
    .array(
      strict({ name, url: httpUrl.optional(), secretRef: id.optional(), ...mcpCommandFields }).superRefine(
        checkMcpServer,
      ),
    )
    .max(MAX.listItems)
    .optional()
    .describe('A name alone refers to mcp.list.'),
  tools: toolChoice
    .optional()
    .describe('More of the plane\'s tools to list for the agent: groups such as ["memory", "gh"], or "all" or "none".'),
  storage: storage
    .optional()
    .describe('pvc (the default) keeps the workspace between attempts; tmpfs is in memory on Kubernetes.'),
  activeDeadlineSeconds: z
    .number()
    .positive()
    .max(A_YEAR)
    .optional()
    .describe('Fail the run once it has been active for this long.'),
  retries: z.int().min(0).max(100).optional().describe('How many more times to try if the harness fails. Default 0.'),
  budgetUsd: budgetUsd
    .optional()
    .describe('The most that it and its descendants may spend. On a pipeline it covers the whole graph.'),
  check: command
    .optional()
    .describe(
      'A shell command that must pass after the agent, such as "npm test". The agent is resumed with its failure.',
    ),
  checkSeconds: scriptSeconds.optional().describe('The time that the check has. Default 3600.'),
  allow,
  checkAttempts: z
    .int()
    .min(0)
    .max(100)
    .optional()
    .describe('How many times the agent is resumed for a failed check or output. Default 3.'),
  outputSchema: z
    .record(z.string(), z.unknown())
    .superRefine(jsonOfAtMost(MAX.schemaBytes))
    .optional()
    .describe('A JSON Schema. The run must give a matching value, which run.result and later steps get.'),
  ...workspaceFields,
};

const partyFields = {
  partyId: id.optional().describe('Join this party.'),
  party: id.optional().describe('"nested" for a new party, "inherit" for the caller\'s own, or a party id.'),
};

export const idempotencyKey = id
  .optional()
  .describe('Repeating a call with the same key returns the first answer and starts nothing.');

export const commitId = z.string().regex(/^[0-9a-f]{7,64}$/i, 'must be a commit id in hex');

const sha = commitId.optional().describe("The commit to start from. Default: the newest on the repo's branch.");

const ref = branchName.optional().describe("The branch or tag to start from. Default: the repo's own ref.");

export const fullCommitId = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/, 'must be a whole commit id in hex');

const uncommitted = fullCommitId
  .optional()
  .describe('For the CLI\'s --dirty: its commit of uncommitted work on top of "sha", to start from instead.');

const merge = z
  .boolean()
  .optional()
  .describe('false detaches the children: the parent does not wait for them, or take in their work.');

export const mergeOnRequest = z
  .boolean()
  .default(false)
  .describe('From a run: true makes that run wait for this one, and take in its work.');

const notify = z
  .array(name)
  .max(MAX.listItems)
  .optional()
  .describe('Names from webhook.list that are told of it, beside those that hear of all your runs.');

const approvalFields = {
  approval: z
    .boolean()
    .optional()
    .describe('Hold it, before it starts, until a person calls run.approve or run.reject.'),
  approvalTimeoutSeconds: z
    .number()
    .positive()
    .max(A_YEAR)
    .optional()
    .describe('Cancel it if nobody has decided by then. Default: wait for ever.'),
};

const launchFields = {
  ...approvalFields,
  ...stepFields,
  harness: stepFields.harness.unwrap().describe('The agent to run; see harness.list.'),
  ref,
  sha,
  pr: prField,
  ...partyFields,
  idempotencyKey,
};

export const runArguments = strict({ ...launchFields, uncommitted, land: landArgument, notify });
export const childArguments = strict({ ...launchFields, merge });

const variant = strict({
  harness: stepFields.harness,
  model: stepFields.model,
  effort,
  prompt: stepFields.prompt,
  env: stepFields.env,
});

const expression = text(MAX.commandBytes).regex(/\S/, 'cannot be blank');
const condition = z.union([expression, z.boolean()], 'must be an expression, such as steps.review.output.approved');

const uses = text(1024).min(1);

export const inputValues = z.record(name, z.unknown()).superRefine(jsonOfAtMost(MAX.inputBytes));

const plainStep = strict({
  id: name.optional().describe('The name of this step. Default: agent_<index>.'),
  ...stepFields,
  ...approvalFields,
  after: z
    .array(id)
    .max(MAX.steps)
    .optional()
    .describe('Steps that must end first. This one starts from the merge of their work.'),
  when: when.optional().describe('Run if the after steps all succeed (the default), if one does not, or always.'),
  candidates: z
    .array(variant)
    .min(1)
    .max(16)
    .optional()
    .describe(
      'Run the step once for each of these, side by side. Of those that succeed and pass the check, one is kept.',
    ),
  pick: z.enum(PICK_RULES).optional().describe('Which candidate is kept. Default: the first in the list.'),
  judge: variant
    .omit({ env: true })
    .optional()
    .describe('An agent that picks the candidate. Its prompt says what to look for.'),
  readOnly: z.boolean().optional().describe('Its changes are not passed on, and it takes no default check.'),
  fresh: z.boolean().optional().describe('In a loop: a new conversation in each round.'),
});

/** A step that is only a step: the one below, without what decides how often it runs. */
export type PlainStep = z.infer<typeof plainStep>;

const programFields = {
  if: condition.optional().describe('A CEL expression over inputs and steps. If it is false, the step is skipped.'),
  forEach: z
    .union(
      [expression, z.array(z.unknown().superRefine(jsonOfAtMost(MAX.inputBytes))).max(MAX.steps)],
      'must be a list, or an expression that gives one',
    )
    .optional()
    .describe('A list, or an expression for one. The step runs for each item, and their work is merged.'),
  maxParallel: z.int().min(1).optional().describe('The most items that run at once.'),
  allowFailures: z.boolean().optional().describe('Items that fail are left out, and do not fail the step.'),
  uses: uses.optional().describe('A pipeline to run as this step: a saved one by its name, or a file.'),
  with: inputValues.optional().describe('The values of the inputs of that pipeline.'),
};

const loopFields = {
  max: z.int('is required: the most rounds that the loop may take, as a whole number').min(1),
  until: condition.optional().describe('An expression that ends the loop, tested after each round.'),
};

export type StepArguments = PlainStep &
  z.infer<z.ZodObject<typeof programFields>> & {
    loop?: z.infer<z.ZodObject<typeof loopFields>> & { agents: StepArguments[] };
  };

// Model APIs refuse a schema that refers to itself, so the published one shows a loop's steps as plain objects.
const innerStep = z.looseObject({}).pipe(z.lazy((): z.ZodType<StepArguments, Record<string, unknown>> => step));

const step = strict({
  ...plainStep.shape,
  ...programFields,
  loop: strict({ ...loopFields, agents: z.array(innerStep).min(1).max(MAX.steps).describe('Steps, as above.') })
    .optional()
    .describe('Steps that repeat. Each round starts from the work of the last.'),
});

/** The fields of a step that go into its `StepDefinition`. The others shape the graph, or have columns of their own. */
export const definitionSchema = plainStep.omit({
  ...{ id: true, after: true, candidates: true, pick: true, judge: true },
  ...{ harness: true, prompt: true, repo: true, budgetUsd: true },
} as const);

const inputs = z
  .record(
    name,
    z
      .record(z.string(), z.unknown(), 'must be a JSON Schema, such as { type: string }')
      .superRefine(jsonOfAtMost(MAX.schemaBytes)),
  )
  .superRefine(jsonOfAtMost(MAX.schemaBytes));

export const graphArguments = strict({
  name: text(200).regex(/\S/, 'cannot be blank').optional().describe('What to call the pipeline.'),
  description: text(4096).optional(),
  agents: z
    .array(step)
    .min(1)
    .max(MAX.steps)
    .optional()
    .describe('The steps. The other launch arguments are their defaults.'),
  uses: uses.optional().describe('In place of agents: a name from pipeline.list, or a file in the repo.'),
  inputs: inputs.optional().describe('A JSON Schema for each input. One with no default is required.'),
  with: inputValues.optional().describe('The values of the inputs.'),
  files: strict({ folder: text(4096), texts: z.record(text(4096), text(MAX.documentBytes)) })
    .optional()
    .describe(
      "For the CLI: the pipeline's folder, and the files that it uses, by their paths from the top of the repo.",
    ),
  ...stepFields,
  ref,
  sha,
  ...partyFields,
  merge,
  idempotencyKey,
});

export const finalCheck = command
  .regex(/\S/, 'cannot be blank')
  .optional()
  .describe('A shell command that the merged result must pass, in place of the checks of the last steps.');

export const pipelineArguments = strict({
  ...graphArguments.shape,
  uncommitted,
  finalCheck,
  land: landArgument,
  pr: prField,
  notify,
  dryRun: z.boolean().optional().describe('Check everything and give the order, but start nothing.'),
});

export type PipelineArguments = z.infer<typeof pipelineArguments>;
export type GraphArguments = z.infer<typeof graphArguments>;
