// The manual, read as Markdown.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { marked } from 'marked';
import { parse as parseShell } from 'shell-quote';
import { TOP } from './cli';

const inDocs = readdirSync(join(TOP, 'docs')).map((name) => `docs/${name}`);
export const PAGES = [...readdirSync(TOP), ...inDocs].filter((name) => name.endsWith('.md'));

/** A page's links, headings, code blocks and so on, by marked's name for their type. */
export function partsOf(page, ...types) {
  const parts = [];
  void marked.walkTokens(marked.lexer(readFileSync(join(TOP, page), 'utf8')), (token) => {
    if (types.includes(token.type)) parts.push(token);
  });
  return parts;
}

/** The code blocks of the 0.1.1 manual, by pages such as `0.1.1/README.md`. They must go on working. */
const OLD_BLOCKS = JSON.parse(readFileSync(join(TOP, 'test/release/old-examples.json'), 'utf8'));
const today = new Set(PAGES.flatMap((page) => partsOf(page, 'code').map(({ text }) => text)));

/** Less those whose examples all stand in today's manual, and are tested there. */
export const OLD_PAGES = Object.keys(OLD_BLOCKS).filter((page) =>
  OLD_BLOCKS[page].some(({ text }) => !today.has(text)),
);

export const blocksOf = (page, language) =>
  (OLD_BLOCKS[page] ?? partsOf(page, 'code')).filter(({ lang }) => lang?.split(' ')[0] === language);

export const spansOf = (page) => partsOf(page, 'codespan').map(({ text }) => text);

/** The arguments of each call of a program in the page's shell blocks, in the scripts of its pipelines too. */
export function callsOf(page, program, variables = {}) {
  const start = new RegExp(`(?:^ *|\\| |&& |[$<]\\()${program} (.*)`, 'gm');
  return [...blocksOf(page, 'sh'), ...blocksOf(page, 'yaml')]
    .flatMap(({ text }) => [...text.replaceAll('\\\n', '').matchAll(start)])
    .map(([, line]) => wordsOf(line, variables));
}

/** Up to the first pipe, redirection or comment. */
export function wordsOf(line, variables = {}) {
  const tokens = parseShell(line, (name) => variables[name] ?? `$${name}`);
  const end = tokens.findIndex((token) => typeof token !== 'string');
  return tokens.slice(0, end < 0 ? undefined : end);
}
