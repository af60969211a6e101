import { type ArgumentPath, messageOf } from '../../../core/errors';
import { type HarnessFacts, harnessesOf } from '../../../core/harnesses/harnesses';
import { resolveModel } from '../../../core/harnesses/models';
import { compileSchema } from '../../../core/json-schema';
import { MAX } from '../../../core/limits';
import type { ClosedNetwork } from '../../../core/network/network';
import { autoRank, type StepFields } from '../../../core/pipelines/defaults';
import { templatesAmong } from '../../../core/pipelines/references';
import { isAllReadOnly, type StepTemplate, withStepsInside } from '../../../core/pipelines/template';
import type { RepoSettings as Repo } from '../../../core/repos/repo-file';
import { globsIn, normalCwd, scriptIn } from '../../../core/runs/cwd';
import { DEFAULT_DEFINITION, pickFields, type StepDefinition } from '../../../core/runs/definition';
import { definitionSchema } from '../../../core/runs/launch';
import type { RunRequest } from '../../../core/runs/plan';
import { type Inherited, PIPELINE, type Source } from '../../../core/runs/run';
import { refusalAt, withArgumentPath } from '../../../core/schema';
import type { SETUP_FIELDS } from '../../../core/verdicts/gates';
import { APPROVAL_RULES } from '../../../core/verdicts/rules';
import { findFrozenHosts } from '../../../store/repos/setup-hosts';
import { pick } from '../../access/pick';
import type { Call } from '../../context';
import { allRepos } from '../../repos/repos';
import { autoHarness } from './auto-harness';
import { allowedRepo, allowedSecrets, keepBundle, refuseUnlessReady } from './checks';
import { type PathOf, resolveAssets, resolvePrefix } from './extras';
import { resolveFallback } from './fallback';
import { refuseUnlessImagesAllowed } from './images';
import { refuseWiderThanParent, resolveNetwork, shapesSetup } from './network';

const DEFINITION_FIELDS = definitionSchema.keyof().options;

/** A step that has passed every check, and has no commit or place in a tree yet. */
export type Planned = Pick<RunRequest, 'harness' | 'prompt' | 'budgetUsd' | 'definition' | 'origin'> & {
  repo?: string;
};

export type Defaults = StepFields & {
  merge?: boolean;
  ref?: string;
  sha?: string;
  uncommitted?: string;
  /** By repo, for those that `ref` does not apply to. */
  branches?: Record<string, string>;
  trigger?: Inherited['trigger'];
  setupBase?: string;
  /** Commits that are settled already, as those of a rerun are. */
  sources?: Source[];
  environment?: Pick<StepDefinition, 'image' | 'packages'>;
};

/** Checks the steps of one call against the catalogue and the caller's rights, and fills in defaults. */
export class Planner {
  private readonly harnesses = new Map<HarnessFacts, ArgumentPath>();
  private readonly bundles = new Map<string, ArgumentPath>();
  private readonly schemas = new Set<string>();
  private readonly total = { schemaBytes: 0 };
  /** Set for the steps of a used file: the `uses` in the call that leads to them. */
  private usesPath?: ArgumentPath;

  static async create(call: Call, defaults: Defaults, kind: 'job' | 'session'): Promise<Planner> {
    const { run } = call.caller;
    const parentSetupHosts = run?.definition.network && ((await findFrozenHosts(call.database, run.id))?.flat() ?? []);
    return new Planner(call, defaults, kind, await allRepos(call), parentSetupHosts);
  }

  private constructor(
    private readonly call: Call,
    readonly defaults: Defaults,
    private readonly kind: 'job' | 'session',
    readonly repos: Repo[],
    /** Set if the caller is a run with a closed network. */
    private readonly parentSetupHosts: string[] | undefined,
  ) {}

  /** For planning the same steps again, once the repos' files have been read. */
  withRepos(repos: Repo[]): Planner {
    return new Planner(this.call, this.defaults, this.kind, repos, this.parentSetupHosts);
  }

  /** For planning the steps of a used file, whose paths are not those of the call. */
  at(usesPath: ArgumentPath): Planner {
    return Object.assign(this.withRepos(this.repos), this, { usesPath: this.usesPath ?? usesPath });
  }

  /** A single run whose result goes to a person. Without a check of its own, it has that of its repo's file. */
  planResult(): Planned {
    const planned = this.plan();
    const { resultCheck } = this.repos.find(({ name }) => name === planned.repo) ?? {};
    planned.definition.check ??= resultCheck;
    return planned;
  }

  /** `path` is where `own` stands in the call. Without `own`, the defaults are the step. */
  plan(own: StepFields = {}, path: ArgumentPath = []): Planned {
    const { call, defaults } = this;
    const step = { ...defaults, ...own };
    // A default model belongs to the default harness.
    if (own.harness && defaults.harness && own.harness !== defaults.harness) step.model = own.model;
    const pathOf: PathOf = (field) => (field in own || !(field in defaults) ? [...path, field] : [field]);

    const harness = this.useHarness(step.harness, pathOf('harness'));
    if (step.approvalTimeoutSeconds && !step.approval)
      throw refusalAt(pathOf('approvalTimeoutSeconds'), 'needs approval: true beside it');
    if (step.config && !this.bundles.has(step.config)) this.bundles.set(step.config, this.usesPath ?? pathOf('config'));
    const repo = allowedRepo(call, this.repos, step.repo, pathOf('repo'));
    refuseWiderThanParent(call, step, pathOf);
    const cwd = this.cwdOf(own);

    return {
      harness: harness.name,
      prompt: step.prompt?.trim() ? step.prompt : undefined,
      repo: step.repo ?? call.caller.run?.source?.name,
      budgetUsd: step.budgetUsd,
      definition: {
        ...DEFAULT_DEFINITION,
        // A field that is not named below is kept as it was given.
        ...pickFields(step, DEFINITION_FIELDS),
        storage: step.storage ?? call.caller.run?.definition.storage ?? DEFAULT_DEFINITION.storage,
        cwd,
        check: scriptIn(cwd, step.check) ?? (step.takesRepoCheck ? repo?.resultCheck : undefined),
        ...this.rulesOf(repo, own, pathOf('allow')),
        outputSchema: step.outputSchema && this.useSchema(step.outputSchema, pathOf('outputSchema')),
        ...this.networkOf(repo, own, pathOf('network')),
        ...this.workspaceOf(repo, own, pathOf),
        model: withArgumentPath(pathOf('model'), () => resolveModel(call.config, harness, step.model)),
        effort: harness.agent ? step.effort : undefined,
        fallback: this.fallbackOf(step, path.length ? own : undefined, harness, pathOf),
        assets: resolveAssets(call, step, pathOf),
        ...resolvePrefix(call, harness, step, pathOf, this.kind === 'session'),
      },
    };
  }

  /** The run that stands for a pipeline. */
  planRoot(top: readonly StepTemplate[], finalCheck?: string): Planned {
    const steps = withStepsInside(top);
    const { call, defaults } = this;
    const { repo = call.caller.run?.source?.name ?? steps.findLast((step) => step.repo)?.repo } = defaults;
    const known = allowedRepo(call, this.repos, repo, ['repo']);
    const isReadOnly = isAllReadOnly(top);
    const takesRepoCheck = !isReadOnly && !call.caller.run && defaults.merge !== false;
    const ownCheck = scriptIn(this.cwdOf({}), finalCheck);
    const root = this.planProcessless(
      {},
      [],
      repo,
      steps,
      ownCheck ?? (takesRepoCheck ? known?.resultCheck : undefined),
    );
    // A step's check replaces the repo's, but that step may be skipped or have no items.
    if (ownCheck === undefined && steps.some((step) => step.repo === repo && step.definition.check))
      root.definition = { ...root.definition, finalGate: undefined, fallbackGate: root.definition.finalGate };
    return isReadOnly ? { ...root, definition: { ...root.definition, readOnly: true } } : root;
  }

  /** A step that only stands for those `inside` it, or for a person's approval. */
  planConstruct(own: StepFields, path: ArgumentPath, inside: readonly Planned[], finalCheck?: string): Planned {
    const { call, defaults } = this;
    const repos = [...new Set(inside.flatMap((step) => step.repo ?? []))];
    if (repos.length > 1)
      throw refusalAt(
        path,
        `its steps are on ${repos.join(' and ')}, and its result can be on one repo only; split it`,
      );
    if (own.approvalTimeoutSeconds && !own.approval)
      throw refusalAt([...path, 'approvalTimeoutSeconds'], 'needs approval: true beside it');
    const repo = repos[0] ?? own.repo ?? defaults.repo ?? call.caller.run?.source?.name;
    // A trigger's default network is for each step inside to take, or to replace with its own.
    const open: StepFields = { network: 'all', ...own };
    const planned = this.planProcessless(open, path, repo, inside, scriptIn(this.cwdOf(own), finalCheck));
    const kept = pickFields(own, ['when', 'approval', 'approvalTimeoutSeconds', 'readOnly', 'fresh']);
    const { budgetUsd } = { ...defaults, ...own };
    return { ...planned, budgetUsd, definition: { ...planned.definition, ...kept } };
  }

  private planProcessless(
    own: StepFields,
    path: ArgumentPath,
    repo: string | undefined,
    steps: readonly Planned[],
    check: string | undefined,
  ): Planned {
    const { call, defaults } = this;
    const known = allowedRepo(call, this.repos, repo, [...path, 'repo']);
    const definition: StepDefinition = {
      ...DEFAULT_DEFINITION,
      storage: 'tmpfs',
      ...resolvePrefix(call, undefined, {}, (field) => [field]),
      ...this.rulesOf(known, own, [...path, 'allow']),
      ...this.networkOf(known, own, [...path, 'network']),
    };
    if (check) {
      definition.finalGate = {
        checks: [check],
        checkSeconds: own.checkSeconds ?? defaults.checkSeconds ?? call.config.limits.checkSeconds,
        ...this.workspaceOf(known, own, (field) => [...path, field]),
        setupHosts: definition.setupHosts,
        protect: definition.protect,
        harness: steps.findLast((step) => step.repo === repo && step.harness !== PIPELINE)?.harness,
      };
      definition.gateEnv = templatesAmong({ ...defaults.env, ...own.env });
    }
    return { harness: PIPELINE, repo, definition };
  }

  /** The checks that take time or depend on the machine, made once the arguments are known to be right. */
  async refuseUnlessRunnable(): Promise<void> {
    for (const [harness, path] of this.harnesses) refuseUnlessReady(this.call, harness, path);
    for (const [digest, path] of this.bundles) await keepBundle(this.call, digest, path);
  }

  isAgent({ harness }: Planned): boolean {
    return [...this.harnesses.keys()].some(({ name, agent }) => name === harness && agent);
  }

  private useHarness(name: string | undefined, path: ArgumentPath): HarnessFacts {
    if (name === undefined) throw refusalAt(path, 'is required, on the step or as a default; see harness.list');
    const known = harnessesOf(this.call.config);
    const rank = known.some((each) => each.name === name) ? undefined : autoRank(name);
    const harness = rank ? autoHarness(this.call, rank, path) : pick('harness', name, known, () => true, path);
    if (harness.only && harness.only !== this.kind)
      throw refusalAt(path, `harness ${harness.name} is ${harness.only === 'job' ? 'Job-only' : 'for session.create'}`);
    if (!this.harnesses.has(harness)) this.harnesses.set(harness, this.usesPath ?? path);
    return harness;
  }

  private fallbackOf(
    step: StepFields,
    own: StepFields | undefined,
    harness: HarnessFacts,
    pathOf: PathOf,
  ): StepDefinition['fallback'] {
    const implied = (!own?.fallback && this.defaults.harness) || harness.name;
    const asked = { step, own, harness, implied, path: pathOf('fallback') };
    return resolveFallback(this.call.config, asked, (name, path) => {
      const other = this.useHarness(name, path);
      return { harness: other, prefixHash: resolvePrefix(this.call, other, step, pathOf).prefixHash };
    });
  }

  /** A default folder belongs to the default repo, and a parent's to the parent's. */
  private cwdOf(own: StepFields): string | undefined {
    const { defaults } = this;
    const parent = this.call.caller.run;
    const repo = own.repo ?? defaults.repo ?? parent?.source?.name;
    const ofDefaults = !defaults.repo || repo === defaults.repo ? defaults.cwd : undefined;
    return normalCwd(own.cwd ?? ofDefaults ?? (repo === parent?.source?.name ? parent?.definition.cwd : undefined));
  }

  private workspaceOf(
    repo: Repo | undefined,
    own: StepFields,
    pathOf: PathOf,
  ): Pick<StepDefinition, (typeof SETUP_FIELDS)[number] | 'packages' | 'env' | 'secrets'> {
    const { call, defaults } = this;
    const services = { ...repo?.services, ...defaults.services, ...own.services };
    const image = own.image ?? defaults.image;
    refuseUnlessImagesAllowed(call, { image, services }, [repo], ([field, ...rest]) => [
      ...pathOf(field as 'image' | 'services'),
      ...rest,
    ]);
    return {
      // The repo's own setup is written for its top.
      setup: scriptIn(this.cwdOf(own), own.setup ?? defaults.setup) ?? repo?.setup,
      setupSeconds: own.setupSeconds ?? defaults.setupSeconds ?? repo?.setupSeconds,
      setupCache: own.setupCache ?? defaults.setupCache ?? repo?.setupCache,
      services: Object.keys(services).length ? services : undefined,
      copy: repo?.copy,
      ...(image ? { image } : this.defaultImageOf(repo)),
      env: { ...repo?.env, ...defaults.env, ...own.env },
      secrets: allowedSecrets(call, repo, [...(defaults.secrets ?? []), ...(own.secrets ?? [])], pathOf('secrets')),
    };
  }

  /** A child has its parent's image, unless it is on another repo that has one. */
  private defaultImageOf(repo: Repo | undefined): Pick<StepDefinition, 'image' | 'packages'> {
    const parent = this.call.caller.run;
    const isLikeParent = !repo?.image || repo.name === parent?.source?.name;
    const { image = repo?.image, packages } = this.defaults.environment ?? ((isLikeParent && parent?.definition) || {});
    return { image, packages };
  }

  private networkOf(
    repo: Repo | undefined,
    own: StepFields,
    path: ArgumentPath,
  ): { network: ClosedNetwork | undefined; setupHosts?: string[] } {
    const { call, defaults } = this;
    const isMoved = !!(own.setup ?? defaults.setup) && !!this.cwdOf(own);
    return {
      network: resolveNetwork(call, repo, defaults, own, path),
      setupHosts: isMoved || shapesSetup(defaults, repo) || shapesSetup(own, repo) ? this.parentSetupHosts : undefined,
    };
  }

  /** `protect` and `allow` add up. A run can neither shed the first nor excuse a change from a person's approval. */
  private rulesOf(
    repo: Repo | undefined,
    own: StepFields,
    path: ArgumentPath,
  ): Pick<StepDefinition, 'protect' | 'protectFromStart' | 'allow'> {
    const parent = this.call.caller.run?.definition;
    const joined = <Item>(...lists: (readonly Item[] | undefined)[]): Item[] | undefined => {
      const items = [...new Set(lists.flatMap((list) => list ?? []))];
      return items.length ? items : undefined;
    };
    const allow = joined(this.defaults.allow, own.allow);
    const beyond = parent && APPROVAL_RULES.find((rule) => allow?.includes(rule) && !parent.allow?.includes(rule));
    if (beyond) throw refusalAt(path, `only a person can allow ${beyond}; leave it out`, 403);
    const cwd = this.cwdOf(own);
    const ofLaunch = globsIn(cwd, this.defaults.protect);
    return {
      protect: joined(repo?.protect, parent ? parent.protect : ofLaunch),
      protectFromStart: joined(parent?.protectFromStart, parent && ofLaunch, globsIn(cwd, own.protect)),
      allow,
    };
  }

  private useSchema(schema: Record<string, unknown>, path: ArgumentPath): string {
    const json = JSON.stringify(schema);
    if (this.schemas.has(json)) return json;
    this.total.schemaBytes += Buffer.byteLength(json);
    if (this.total.schemaBytes > MAX.graphSchemaBytes)
      throw refusalAt(path, `the steps' different schemas are over ${MAX.graphSchemaBytes} bytes; let them share one`);
    try {
      compileSchema(schema);
    } catch (error) {
      throw refusalAt(path, `is not a valid JSON Schema: ${messageOf(error)}`);
    }
    this.schemas.add(json);
    return json;
  }
}
