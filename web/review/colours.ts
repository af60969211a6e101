// Loaded apart from the page, once a diff shows. Lowlight gives a tree and no HTML, so code stays text.
import dockerfile from 'highlight.js/lib/languages/dockerfile';
import { common, createLowlight } from 'lowlight';
import { type Line, LONGEST_STYLED, type Token } from './hunks';

const lowlight = createLowlight({ ...common, dockerfile });

type Nodes = ReturnType<typeof lowlight.highlight>['children'];

function tokensOf(language: string, lines: readonly Line[]): Token[][] {
  const rows: Token[][] = [[]];
  const walk = (nodes: Nodes, look?: string): void => {
    for (const node of nodes) {
      if (node.type === 'element') walk(node.children, [node.properties.className].flat().join(' '));
      if (node.type !== 'text') continue;
      for (const [index, text] of node.value.split('\n').entries()) {
        if (index > 0) rows.push([]);
        if (text) rows.at(-1)?.push({ text, look });
      }
    }
  };
  walk(lowlight.highlight(language, lines.map(({ text }) => text).join('\n')).children);
  return rows;
}

/** Each side of each hunk is coloured as one text, so that a comment or a string can span lines. */
export function colourLines(path: string, lines: readonly Line[]): Map<Line, Token[]> {
  const coloured = new Map<Line, Token[]>();
  const language = path.split(/[/.]/).at(-1)?.toLowerCase() ?? '';
  if (!lowlight.registered(language)) return coloured;
  const hunks: Line[][] = [];
  for (const line of lines) {
    if (line.kind === 'note' && line.text.startsWith('@@')) hunks.push([]);
    else if (line.text.length <= LONGEST_STYLED) hunks.at(-1)?.push(line);
  }
  for (const side of hunks.flatMap((hunk) => [hunk.filter((line) => line.old), hunk.filter((line) => line.new)])) {
    const rows = tokensOf(language, side);
    for (const [index, line] of side.entries()) coloured.set(line, rows[index] ?? []);
  }
  return coloured;
}
