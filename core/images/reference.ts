// The names of container images, read as Docker reads them.

const HUB = 'docker.io';
const PART = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*';
const REGISTRY = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?$/;
const PATH = new RegExp(`^${PART}(/${PART})*$`);
const VERSION = /^(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$/;

export interface Reference {
  registry: string;
  path: string;
  /** `:TAG`, `@DIGEST` or both. Empty if the name has neither. */
  version: string;
}

/** Also reads a pattern, whose parts may hold `*`. */
export function parseReference(name: string): Reference {
  const [first = '', ...rest] = name.split('/');
  const hasRegistry = rest.length > 0 && /[.:]|^localhost$/.test(first);
  const named = hasRegistry ? first.toLowerCase() : HUB;
  const registry = named === `index.${HUB}` ? HUB : named;
  const [, path = '', version = ''] = /^([^:@]*)(.*)$/s.exec(hasRegistry ? rest.join('/') : name) ?? [];
  const isOfficial = registry === HUB && !path.includes('/') && path !== '*';
  return { registry, path: isOfficial ? `library/${path}` : path, version };
}

export function isReference(name: string): boolean {
  const { registry, path, version } = parseReference(name);
  return REGISTRY.test(registry) && PATH.test(path) && VERSION.test(version);
}

/** With its registry, and with a tag or a digest. A digest settles what is pulled, so a tag beside it is dropped. */
export function fullReference(name: string): string {
  const { registry, path, version } = parseReference(name);
  return `${registry}/${path}${version.replace(/^:.*@/, '@') || ':latest'}`;
}

/** `*` alone is every image. Elsewhere it stands for any text within the registry, the path or the tag. */
export function matchesImage(pattern: string, name: string): boolean {
  if (pattern === '*') return true;
  const [wanted, given] = [parseReference(pattern), parseReference(fullReference(name))];
  const matches = (part: keyof Reference): boolean => {
    const texts = wanted[part].split('*').map((text) => text.replace(/[^\w/]/g, '\\$&'));
    return new RegExp(`^${texts.join('.*')}$`).test(given[part]);
  };
  wanted.version = wanted.version.replace(/^:.*@/, '@') || '*';
  return matches('registry') && matches('path') && matches('version');
}
