// What a file is for, as far as its name tells.

const CODE =
  'js mjs cjs jsx ts mts cts tsx vue svelte py rb php pl pm sh bash lua go rs java kt scala c h cc cpp hpp cs swift ex exs sql';
const DATA = 'json yaml yml toml xml csv html css ini conf proto graphql';

const findTest = (extensions: string): string =>
  `-type f \\( ${extensions
    .split(' ')
    .map((extension) => `-name '*.${extension}'`)
    .join(' -o ')} \\)`;

/** Tests for `find`. */
export const IS_CODE = findTest(CODE);
export const IS_SOURCE = findTest(`${CODE} ${DATA}`);

/** What a compiler or an installer writes. */
export const GENERATED =
  /\.(o|a|so|dylib|dll|lib|obj|rlib|class|pyc|pyo|beam|lock|\w*cache)$|^(package-lock\.json|pnpm-lock\.yaml|_version\.py)$/;

export const BUILD_FOLDER = /^[._]?(build|target|dist|out|obj|venv)$/i;
export const CACHE_FOLDER = /cache|^\.(next|nuxt|turbo)$/i;

/** Files that say which dependencies to install. */
export const MANIFEST =
  /(^|\/)(package(-lock)?\.json|pnpm-lock\.yaml|yarn\.lock|bun\.lockb?|requirements[^/]*\.txt|pyproject\.toml|(poetry|uv|Pipfile|Gemfile|composer|mix)\.lock|Pipfile|Gemfile|composer\.json|mix\.exs)$/;

/** Below the home folder. Each can change what a test command runs. */
export const TOOL_SETTINGS =
  '.npmrc .yarnrc .yarnrc.yml .bunfig.toml .mavenrc .rspec .config/go/env .cargo/config* .cache/cargo/config* .cache/gradle/init* .cache/gradle/gradle.properties .m2/settings.xml .config/pnpm/*';
