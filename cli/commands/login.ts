import { rmSync } from 'node:fs';
import { BUILT_IN_HARNESSES, type HarnessFacts } from '../../core/harnesses/harnesses';
import { loginForRuns } from '../../core/harnesses/logins';
import { writeDurably } from '../../core/host/durable';
import { Home } from '../../core/host/home';
import { unknownName } from '../../core/suggest';
import { UsageError } from '../errors';
import { readSecret } from '../input';
import { result } from '../output';

type Method = Pick<HarnessFacts, 'loginFiles'> & NonNullable<HarnessFacts['login']>;

export async function login(
  name: string,
  flags: { home?: string; remove?: boolean; variable?: string },
): Promise<void> {
  if (!/^\w[\w.-]*$/.test(name)) throw new UsageError(`"${name}" is not the name of a harness`);
  const file = new Home(flags.home).loginFile(name);
  if (flags.remove) {
    rmSync(file, { force: true });
    return result({ harness: name, stored: false }, `Removed the login for ${name}.`);
  }

  const method = methodFor(name, flags.variable);
  writeDurably(file, JSON.stringify(variablesFrom(await readSecret(method.how), method)));
  result(
    { harness: name, stored: true },
    `Stored the login for ${name}. New runs use it in place of any key in the plane's environment.`,
  );
}

function methodFor(name: string, variable: string | undefined): Method {
  if (variable !== undefined) {
    if (!/^[A-Za-z_]\w*$/.test(variable)) throw new UsageError(`"${variable}" is not the name of a variable`);
    return { variable, how: `Give the value of ${variable}.` };
  }
  const harnesses = BUILT_IN_HARNESSES.filter((harness) => harness.login);
  const { login, loginFiles } = harnesses.find((harness) => harness.name === name) ?? {};
  if (login) return { ...login, loginFiles };
  const known = harnesses.map((harness) => harness.name);
  throw new UsageError(`${unknownName('harness', name, known)} (for a CLI of your own, add --variable NAME)`);
}

function variablesFrom(
  given: string,
  { variable, byPrefix = {}, fields, loginFiles, how }: Method,
): Record<string, string> {
  if (!given.startsWith('{')) {
    if (!variable || !/^[!-~]+$/.test(given))
      throw new UsageError(`expected ${variable ? 'one token' : 'JSON'} on stdin. ${how}`);
    const [, named = variable] = Object.entries(byPrefix).find(([prefix]) => given.startsWith(prefix)) ?? [];
    return { [named]: given };
  }
  const [file] = loginFiles ?? [];
  try {
    const copy = file && loginForRuns(file, given);
    if (copy?.secrets.length && file) return { [file.variable]: copy.text };
    const parsed = JSON.parse(given);
    const found = Object.entries(fields ?? {}).flatMap(([field, name]) =>
      parsed[field] ? [[name, String(parsed[field])]] : [],
    );
    if (found.length > 1) return Object.fromEntries(found);
  } catch {
    // The parser's own message would quote the login.
  }
  throw new UsageError(`what is on stdin is not a login that this harness takes. ${how}`);
}
