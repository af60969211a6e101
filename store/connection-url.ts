// Gives a database URL's `sslmode` the meaning that it has in libpq, as far as the driver does not.
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { messageOf, Refusal } from '../core/errors';

/** The driver has no fallback, so these two modes become a choice between others. */
const TRIES: Record<string, string[]> = { allow: ['disable', 'require'], prefer: ['require', 'disable'] };
const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
const CONNECT_MS = 20_000;

/** The URLs to try in turn, each with a mode that the driver takes as libpq does. */
function urlsToTry(url: string, caFile: string | undefined, env: NodeJS.ProcessEnv): string[] {
  if (url.startsWith('/')) return [url];
  const given = new URLSearchParams(/\?(.*)/.exec(url)?.[1]);
  const root = given.get('sslrootcert') || caFile || env.PGSSLROOTCERT;
  // `ssl` and `no-verify` are the driver's own words.
  const bySsl = { true: 'verify-full', 1: 'verify-full', 0: 'disable', 'no-verify': 'no-verify' }[
    given.get('ssl') ?? ''
  ];
  const mode = given.get('sslmode') || bySsl || env.PGSSLMODE || (root ? 'verify-full' : 'prefer');
  // Of a parameter that is given twice, the driver takes the last.
  const withMode = (sslmode: string, file = ''): string =>
    `${url}${url.includes('?') ? '&' : '?'}uselibpqcompat=true&sslmode=${sslmode}&sslrootcert=${encodeURIComponent(file).replaceAll('%2F', '/')}`;

  if (mode === 'no-verify') return [withMode('require')];
  if (!MODES.includes(mode)) throw new Refusal(400, `There is no sslmode "${mode}".\nUse one of ${MODES.join(', ')}.`);
  const isSocket = given.get('host')?.startsWith('/') || /^socket:|(@|\/\/)%2f[^@]*$/i.test(url);
  if (mode === 'disable' || isSocket) return [withMode('disable')];
  if (root === 'system' && mode !== 'verify-full')
    throw new Refusal(400, `With sslrootcert=system, sslmode=${mode} would trust anyone's server.\nUse verify-full.`);
  if (!root && mode === 'verify-ca')
    throw new Refusal(400, "sslmode=verify-ca needs the database's CA.\nSet database.caFile in the config.");
  const file = root === 'system' ? undefined : root;
  if (file) checkCaFile(file);
  return (TRIES[mode] ?? [mode]).map((each) => withMode(each, file));
}

function checkCaFile(file: string): void {
  let text: string;
  try {
    text = readFileSync(file, 'latin1');
  } catch (error) {
    throw new Refusal(400, `Cannot read the database's CA: ${messageOf(error)}\nCorrect its path.`);
  }
  if (!text.includes('-----BEGIN CERTIFICATE-----'))
    throw new Refusal(400, `${file} holds no certificate in PEM form.\nConvert it with "openssl x509 -in FILE".`);
}

/** Connects, and returns the client with the URL that all later connections are to use. */
export async function connectAsLibpq(
  given: string,
  caFile: string | undefined,
  env: NodeJS.ProcessEnv,
  timeoutMs = CONNECT_MS,
): Promise<{ client: pg.Client; url: string }> {
  const errors: unknown[] = [];
  for (const url of urlsToTry(given, caFile, env)) {
    const client = new pg.Client({
      connectionString: url,
      connectionTimeoutMillis: timeoutMs,
      query_timeout: timeoutMs,
    });
    try {
      await client.on('error', () => {}).connect();
      return { client, url };
    } catch (error) {
      void client.end().catch(() => {});
      errors.push(error);
      if (/timeout expired/.test(messageOf(error))) break;
    }
  }
  const message = [...new Set(errors.map(messageOf))]
    .filter((text) => errors.length === 1 || !/does not support SSL/.test(text))
    .join('; ');
  if (!/certificate|altnames/i.test(message)) throw new Error(message);
  throw new Refusal(
    400,
    `The database's certificate is not trusted: ${message}\nSet database.caFile in the config to its CA. If the certificate names another host, use sslmode=verify-ca.`,
  );
}
