import { Option } from 'commander';
import {
  assignments,
  budgetOption,
  CHECK,
  DETACH,
  dollars,
  effortOption,
  fallbackOption,
  HARNESS,
  inputOption,
  MODEL,
  networkOption,
  notifyOption,
  repeated,
  SETUP,
  seconds,
  toolsOption,
  whole,
} from '../options';
import { client, launcher } from '../program';

function questionOption(): Option {
  const about = 'the approval or question that this is for (default: the one that "approvals" or "show" last showed)';
  return new Option('--question <id>', about).argParser(whole(0));
}

launcher(
  'run <prompt>',
  'Run one agent and show its output. A prompt of "-" is read from stdin.',
  'run "fix the flaky date test" --harness claude-code',
)
  .option(...HARNESS)
  .option(...MODEL)
  .addOption(effortOption())
  .addOption(fallbackOption())
  .addOption(toolsOption())
  .option('--image <name>', 'work in this container image, such as node:22')
  .option(...SETUP)
  .option(...CHECK)
  .option('--setup-seconds <seconds>', 'the time that setup has (default: an hour)', whole(1))
  .option('--check-seconds <seconds>', 'the time that the check has (default: an hour)', whole(1))
  .option('--protect <glob>', 'put these paths back as they were for the verdict; can be repeated', repeated)
  .option('--allow <rule>', 'lift a rule for results, such as history-moved; can be repeated', repeated)
  .option('--land [branch]', 'send the result to the merge queue, and wait until it has landed')
  .addOption(networkOption())
  .addOption(budgetOption())
  .addOption(notifyOption())
  .option('--env <NAME=value>', 'set a variable; can be repeated', repeated)
  .option('--secret <NAME>', "pass a secret from the plane's config; can be repeated", repeated)
  .option('--retries <count>', 'try again if the harness fails', whole(0))
  .option('--deadline <seconds>', 'fail the run once it has been active for this long', whole(1))
  .action(async (prompt, options) => (await import('../commands/runs/run')).run(prompt, options));

launcher(
  'pipeline <file>',
  'Run a graph of agents: a saved pipeline by its name, a YAML or JSON file, or stdin with "-".',
  'pipeline feature --input goal="add a --json flag"',
)
  .addOption(inputOption())
  .option('--dry-run', 'check the pipeline and print its steps, but start nothing')
  .option('--harness <name>', 'the agent, for steps that name none')
  .option(...MODEL)
  .option('--check <command>', 'must pass after each step that has no check of its own')
  .addOption(effortOption())
  .addOption(fallbackOption())
  .addOption(networkOption())
  .addOption(budgetOption())
  .addOption(notifyOption())
  .action(async (file, options) => (await import('../commands/runs/pipeline')).pipeline(file, options));

client('pipelines', 'List the saved pipelines, with their inputs.', 'pipelines')
  .option('--repo <name>', 'those of a repo that the plane knows (default: of the checkout that you are in)')
  .action(async (options) => (await import('../commands/runs/saved-pipelines')).pipelines(options));

client('status', 'Say what has happened since you last looked, and what needs you.', 'status --since 12h')
  .option('--since <age>', 'look back this far instead, which does not count as a look', seconds)
  .option('--peek', 'do not count this as a look')
  .option('-n, --limit <count>', 'how many of each kind', whole(1, 1000), 20)
  .action(async (options) => (await import('../commands/runs/status')).status(options));

client('dismiss <run>', 'Take a failure or a result out of "status".', 'dismiss run_0123456789abcdef').action(
  async (run, options) => (await import('../commands/runs/status')).dismiss(run, options),
);

client('ls', 'List the newest runs.', 'ls --search "date test"')
  .option('-s, --search <words>', 'only runs with these in their prompt, summary, name, id or changed paths')
  .option('-a, --all', 'steps and children too')
  .option('--status <status>', 'only runs with this status')
  .option('-n, --limit <count>', 'how many', whole(1, 5000), 20)
  .action(async (options) => (await import('../commands/runs/inspect')).ls(options));

client(
  'show <run>',
  'Show a run and the tree below it. On a terminal the tree is live until the run ends.',
  'show run_0123456789abcdef',
)
  .option('--once', 'draw it as it stands, and return')
  .action(async (run, options) => (await import('../commands/runs/inspect')).show(run, options));

client(
  'logs <run>',
  "Print a run's output. For a pipeline, that of its steps. With --json, its conversation as events, one a line.",
  'logs -f run_0123456789abcdef',
)
  .option('-f, --follow', 'go on until the run ends')
  .option('--tail <lines>', 'start this many lines from the end', whole(0))
  .action(async (run, options) => (await import('../commands/runs/logs')).logs(run, options));

client('diff <run>', "Print a run's work as a patch.", 'diff run_0123456789abcdef | git apply')
  .option('--own', 'only what this step or follow-up changed, without the work that it started from')
  .option('--since <run>', 'only what has changed since an earlier run that it continues')
  .action(async (run, options) => (await import('../commands/runs/inspect')).diff(run, options));

client(
  'review <run> [remarks]',
  "Send comments on a run's result to the agents that wrote those lines, and wait for their fixes.",
  'review run_0123456789abcdef --comment "src/date.ts:12: use UTC here"',
)
  .option(
    '-c, --comment <text>',
    '"FILE:LINE: words", "FILE:FIRST-LAST: words" or "FILE: words"; can be repeated',
    repeated,
  )
  .addOption(budgetOption('a budget of its own, in place of sharing that of the run'))
  .option(...DETACH)
  .action(async (run, remarks, options) => (await import('../commands/runs/review')).review(run, remarks, options));

client(
  'reviews <run>',
  'List the reviews of a result, and those that led to it.',
  'reviews run_0123456789abcdef',
).action(async (run, options) => (await import('../commands/runs/review')).reviews(run, options));

client(
  'apply <run>',
  "Fetch a run's work into this repository as a new branch. Your files are not touched.",
  'apply run_0123456789abcdef',
)
  .option('-b, --branch <name>', 'default: metaprompt/<run>')
  .option('--rebase', 'put the work on top of the commit that you are on; no check runs on that')
  .option('--original', 'as the run made it, even with secrets, or commits that the upstream has dropped')
  .action(async (run, options) => (await import('../commands/runs/apply')).apply(run, options));

client('kill <run>', 'Stop a run. Its work is kept.', 'kill --cascade run_0123456789abcdef')
  .option('--cascade', 'stop its descendants too')
  .option('--reason <text>', 'recorded with the run')
  .action(async (run, options) => (await import('../commands/runs/steer')).kill(run, options));

client(
  'call <tool> [json]',
  'Call any tool and print its value as JSON. Arguments of "-" are read from stdin.',
  `call run.list '{"status": "failed"}'`,
).action(async (tool, json, options) => (await import('../commands/call')).call(tool, json, options));

client(
  'instruct <run> <prompt>',
  'Tell a running agent something more.',
  'instruct run_0123456789abcdef "leave the docs alone"',
).action(async (run, prompt, options) => (await import('../commands/runs/steer')).instruct(run, prompt, options));

client(
  'followup <run> <prompt>',
  'Continue a run that has ended, with its files and its conversation, or a pipeline from its merged result.',
  'followup run_0123456789abcdef "now add a test"',
)
  .addOption(budgetOption('a budget of its own, in place of sharing that of the run'))
  .option(...DETACH)
  .action(async (run, prompt, options) => (await import('../commands/runs/steer')).followup(run, prompt, options));

client(
  'fork <run> <prompt>',
  'Start a new run from the files and the conversation of an earlier turn. "show" lists the turns.',
  'fork run_0123456789abcdef --at 1 "use a queue instead"',
)
  .requiredOption('--at <turn>', 'the turn at whose end to start; 0 is the start', whole(0))
  .addOption(budgetOption('a budget of its own, in place of sharing that of the run'))
  .option(...DETACH)
  .action(async (run, prompt, options) => (await import('../commands/runs/turns')).fork(run, prompt, options));

client(
  'takeover <run>',
  "Open a run's own CLI on its files and conversation. When you leave, your edits are its work, and it goes on to its check.",
  'takeover run_0123456789abcdef',
)
  .option('--release', 'end a takeover, and let the agent carry on with its task')
  .addOption(budgetOption('for a run that has ended: a budget of its own, in place of sharing that of the run'))
  .option(...DETACH)
  .action(async (run, options) => (await import('../commands/runs/takeover')).takeover(run, options));

client(
  'retry <run>',
  "Run a pipeline's failed and cancelled steps again, reusing the rest.",
  'retry run_0123456789abcdef',
)
  .addOption(budgetOption('a budget of its own, in place of sharing that of the run'))
  .option(...DETACH)
  .action(async (run, options) => (await import('../commands/runs/steer')).retry(run, options));

client(
  'rerun <run>',
  'Run a pipeline again from the same commit, reusing each step for which nothing has changed.',
  'rerun run_0123456789abcdef --file plan.yaml',
)
  .option('--from <step>', 'run this step anyway; can be repeated', repeated)
  .option('--file <file>', 'the edited pipeline')
  .option('--use <STEP=RUN>', "take this run's result for the step; can be repeated", assignments)
  .addOption(inputOption())
  .option('--dry-run', 'say what would run, why, and what is saved, but start nothing')
  .addOption(budgetOption('a budget of its own, in place of sharing that of the run'))
  .option(...DETACH)
  .action(async (run, options) => (await import('../commands/runs/rerun')).rerun(run, options));

client('budget <run>', "Set a run's budget. What a lower one suspended goes on.", 'budget run_0123456789abcdef 100')
  .argument('<usd>', 'with what it has spent', dollars)
  .action(async (run, usd, options) => (await import('../commands/runs/steer')).budget(run, usd, options));

client('approvals', 'List the steps and questions that wait for you.', 'approvals').action(async (options) =>
  (await import('../commands/runs/approvals')).approvals(options),
);

client(
  'approve <run> [answer]',
  "Let a held step start, or answer a run's question.",
  'approve run_0123456789abcdef "use eu-west"',
)
  .addOption(questionOption())
  .action(async (run, answer, options) => (await import('../commands/runs/approvals')).approve(run, answer, options));

client(
  'reject <run> [reason]',
  "Cancel a held step, or say no to a run's question.",
  'reject run_0123456789abcdef "not today"',
)
  .addOption(questionOption())
  .action(async (run, reason, options) => (await import('../commands/runs/approvals')).reject(run, reason, options));

launcher(
  'session',
  'Open a terminal session in which a CLI is a parent, and attach to it.',
  'session --harness claude-code',
)
  .option('--harness <name>', 'the CLI; "session" is a shell with all of them', 'session')
  .option(...MODEL)
  .option(...SETUP)
  .addOption(networkOption())
  .action(async (options) => (await import('../commands/runs/session')).session(options));

client(
  'attach <run> [window]',
  'Connect to a session: its "cli", or a "shell" beside it. Ctrl-b d disconnects and leaves it running.',
  'attach run_0123456789abcdef',
).action(async (run, window, options) =>
  (await import('../commands/runs/session')).attach(run, window ?? 'cli', options),
);
