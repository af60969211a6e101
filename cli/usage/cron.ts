import { type Command, Option } from 'commander';
import { ALLOW_COPY, CWD, configOption, inputOption, MODEL, NO_REPO, networkOption, REPO } from '../options';
import { group } from '../program';

const commands = (): Promise<typeof import('../commands/cron')> => import('../commands/cron');
const cron = group('cron', 'Start runs on a schedule.');
const owned = (usage: string, about: string, example: string): Command =>
  cron(usage, about, example).option('--owner <user>', "for admins: another user's");

cron(
  'create <name> <schedule> [prompt]',
  'Schedule an agent or a pipeline. The schedule is as in crontab. A prompt of "-" is read from stdin.',
  'create deps "30 2 * * mon" "update the dependencies" --timezone Europe/Berlin',
)
  .option('--pipeline <file>', 'a pipeline file or a saved pipeline, in place of a prompt')
  .addOption(inputOption())
  .option('--timezone <name>', "default: this machine's")
  .addOption(
    new Option('--policy <policy>', 'while the last run goes on (default: Forbid)').choices([
      'Forbid',
      'Allow',
      'Replace',
    ]),
  )
  .option('--harness <name>', 'default for a prompt: claude-code')
  .option(...MODEL)
  .option('--ref <name>', 'the branch or tag to start from (default: the branch that you are on now)')
  .option(...REPO)
  .option(...NO_REPO)
  .option(...CWD)
  .option(...ALLOW_COPY)
  .addOption(configOption())
  .addOption(networkOption())
  .option('--paused', 'do not fire until "cron enable"')
  .action(async (name, schedule, prompt, options) => (await commands()).create(name, schedule, prompt, options));
owned('ls', 'List your crons.', 'ls')
  .alias('list')
  .option('-a, --all', "for admins: everyone's")
  .action(async (options) => (await commands()).list(options));
owned('show <name>', 'Show a cron, its next fire times and its recent runs.', 'show deps')
  .alias('get')
  .action(async (name, options) => (await commands()).show(name, options));
owned('trigger <name>', 'Fire a cron now, and print the run id.', 'trigger deps').action(async (name, options) =>
  (await commands()).trigger(name, options),
);
owned('enable <name>', 'Resume a cron.', 'enable deps').action(async (name, options) =>
  (await commands()).enable(name, true, options),
);
owned('disable <name>', 'Pause a cron.', 'disable deps').action(async (name, options) =>
  (await commands()).enable(name, false, options),
);
owned('rm <name>', 'Delete a cron. Its runs go on.', 'rm deps')
  .alias('delete')
  .action(async (name, options) => (await commands()).remove(name, options));
