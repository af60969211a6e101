// The two files that `init` writes.
import { stringify } from 'yaml';
import type { Draft } from './draft';

const yaml = (value: object): string => stringify(value, { lineWidth: 0 }).trimEnd();
const commentedOut = (value: object): string => yaml(value).replace(/^/gm, '# ');
const isEmpty = (value: object): boolean => Object.keys(value).length === 0;

const setupText = (setup: string | undefined): string => (setup ? yaml({ setup }) : '# setup: make deps');
const checkText = (check: string | undefined): string => (check ? yaml({ check }) : '# check: make test');

/** Ignored files are often secrets, so `copy` is in force only if the user has said so. */
export function repoFileText(planeUrl: string, draft: Draft, allowCopy: boolean): string {
  const { image, setup, check, env, services, copy } = draft;
  const example = { redis: { run: 'redis-server --port 6379', ready: 'redis-cli ping' } };
  const parts = [
    `# yaml-language-server: $schema=${planeUrl}/schemas/repo.json
# What every run on this repository needs. Commit this file; "metaprompt init" tries it as it stands.`,
    image &&
      `# Runs have the tools of this image, in place of the machine's.
${yaml({ image })}`,
    `# Runs first, at the top of the repository. The agent and the check get the variables that it exports.
${setupText(setup)}`,
    `# Must pass after an agent's work, and before that work lands.
${checkText(check)}`,
    !isEmpty(env) && yaml({ env }),
    `# Servers that the agent and the check need, on the run's own loopback.
${isEmpty(services) ? commentedOut({ services: example }) : yaml({ services })}`,
    copy.length > 0 &&
      `# Ignored files to bring from your checkout. Agents can read them, and no result holds them.
${allowCopy ? yaml({ copy }) : commentedOut({ copy })}`,
  ];
  // With nothing but comments, the file would be no mapping.
  const isBlank = !image && !setup && !check && isEmpty(env) && isEmpty(services) && !(allowCopy && copy.length);
  return `${[...parts, isBlank && 'env: {}'].filter(Boolean).join('\n\n')}\n`;
}

/** Without `commands`, the pipeline leaves them to the repo's own file. */
export function pipelineText(planeUrl: string, harness: string, commands?: Pick<Draft, 'setup' | 'check'>): string {
  const own =
    commands &&
    `# These two win over .metaprompt/repo.yaml, so delete them once that file is committed.
# Runs first in each step's checkout.
${setupText(commands.setup)}
# Must pass after each step. If it fails, the agent is shown why and goes on.
${checkText(commands.check)}`;
  return `# yaml-language-server: $schema=${planeUrl}/schemas/pipeline.json
# Two agents work side by side, and a third starts from their merged work. Change the prompts to your own.
harness: ${JSON.stringify(harness)}
# For the whole graph.
budgetUsd: 10
${own ?? '# Each step has the setup and the check of .metaprompt/repo.yaml.'}

agents:
  - id: tests
    prompt: |
      Find the most important behaviour of this project that has no test, and add one.
      Change nothing but tests.

  - id: docs
    prompt: |
      Compare the README with the code, and correct what is wrong or missing.
      Change nothing but documentation.

  - id: review
    after: [tests, docs]
    prompt: |
      Review the changes of the steps before you. Fix any mistakes, and sum up what changed.
`;
}
