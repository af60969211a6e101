import type { HarnessFacts } from '../../core/harnesses/harnesses';
import { shellQuote } from '../../core/text';
import type { BuiltIn, HarnessContext, Interactive } from './harness';
import { PLAIN } from './shared/facts';
import { type Files, writeHome } from './shared/files';

const BIN = '.mp/bin';

/** A shell in which each installed CLI starts wired to the plane. */
export function session(
  clis: readonly HarnessFacts[],
  interactiveOf: (context: HarnessContext) => Promise<Interactive>,
): BuiltIn {
  const ofAll = <Item>(part: (cli: HarnessFacts) => Item[] | undefined): Item[] => [
    ...new Set(clis.flatMap((cli) => part(cli) ?? [])),
  ];
  return {
    facts: {
      ...PLAIN,
      name: 'session',
      only: 'session',
      keyless: true,
      aws: true,
      bundles: clis.map(({ name }) => name),
      variables: ofAll((cli) => cli.variables),
      credentials: ofAll((cli) => cli.credentials),
      endpoints: ofAll((cli) => cli.endpoints),
      loginFiles: ofAll((cli) => cli.loginFiles),
      secrets: ofAll((cli) => cli.secrets),
      conversationPaths: ofAll((cli) => cli.conversationPaths),
    },

    run: async () => ({
      kind: 'fatal',
      reason: 'harness session runs no prompt; use session.create, or another harness',
    }),

    async interactive(context) {
      const { spec, paths } = context;
      const wrappers: Files = {};
      for (const cli of clis) {
        const [name = ''] = cli.command ?? [];
        const program = context.findCli(name);
        if (!program) continue;
        const { disallowedTools } = spec.harness;
        const { argv, env } = await interactiveOf({
          ...context,
          command: [program],
          spec: { ...spec, harness: { ...cli, disallowedTools } },
        });
        const exports = Object.entries(env).map(([variable, value]) => `export ${variable}=${shellQuote(value)}\n`);
        wrappers[`${BIN}/${name}`] = `#!/bin/sh\n${exports.join('')}exec ${argv.map(shellQuote).join(' ')} "$@"\n`;
      }
      await writeHome(context, wrappers);
      const bin = shellQuote(`${paths.home}/${BIN}`);
      const shell = context.command.length
        ? context.command.map(shellQuote).join(' ')
        : '"$(command -v bash || echo sh)"';
      return { argv: ['/bin/sh', '-c', `chmod -Rf u+x ${bin}; PATH=${bin}:$PATH; exec ${shell}`], env: {} };
    },
  };
}
