import { diffWordsWithSpace, parsePatch } from 'diff';

export interface Line {
  kind: 'added' | 'removed' | 'same' | 'note';
  text: string;
  /** Its number in the file before, and after. */
  old?: number;
  new?: number;
  /** The line that took its place, or whose place it took. */
  counterpart?: Line;
}

/** A piece of a line, with the classes that colour it. */
export interface Token {
  text: string;
  look?: string;
  isChanged?: boolean;
}

/** A longer line is left plain, since colouring or comparing it could hold the page up. */
export const LONGEST_STYLED = 1000;
const MOST_WORD_EDITS = 40;
const KINDS: Record<string, Line['kind']> = { '+': 'added', '-': 'removed', '\\': 'note' };

export function linesOf(hunks: string): Line[] {
  return (parsePatch(hunks)[0]?.hunks ?? []).flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => {
    const header = `@@ -${oldLines ? oldStart : oldStart - 1},${oldLines} +${newLines ? newStart : newStart - 1},${newLines} @@`;
    const next = { old: oldStart, new: newStart };
    let [removed, paired] = [[] as Line[], 0];
    const numbered = lines.map((raw): Line => {
      const kind = KINDS[raw.charAt(0)] ?? 'same';
      if (kind === 'note') return { kind, text: raw.slice(2) };
      const line: Line = { kind, text: raw.slice(1) };
      if (kind !== 'added') line.old = next.old++;
      if (kind !== 'removed') line.new = next.new++;
      if (kind === 'same' || (kind === 'removed' && paired)) [removed, paired] = [[], 0];
      if (kind === 'removed') removed.push(line);
      const replaced = kind === 'added' && removed[paired++];
      if (replaced) [line.counterpart, replaced.counterpart] = [replaced, line];
      return line;
    });
    return [{ kind: 'note', text: header }, ...numbered];
  });
}

/** The rows of a view with the old file on the left and the new one on the right. */
export function sideBySide(lines: readonly Line[]): [left?: Line, right?: Line][] {
  return lines.flatMap((line): [Line?, Line?][] => {
    if (line.kind === 'added') return line.counterpart ? [] : [[undefined, line]];
    return [[line, line.kind === 'removed' ? line.counterpart : line]];
  });
}

/** Splits a line's tokens so that the words in which it differs from its counterpart are marked. */
export function markChanges({ kind, text, counterpart }: Line, tokens: readonly Token[]): readonly Token[] {
  if (!counterpart || Math.max(text.length, counterpart.text.length) > LONGEST_STYLED) return tokens;
  const [before, after] = kind === 'added' ? [counterpart.text, text] : [text, counterpart.text];
  const changes = diffWordsWithSpace(before, after, { maxEditLength: MOST_WORD_EDITS }) ?? [];
  // Lines that share no word are simply different lines.
  if (!changes.some(({ added, removed, value }) => !added && !removed && /\w/.test(value))) return tokens;
  const own = changes.filter(({ added, removed }) => (kind === 'added' ? !removed : !added));
  const left = tokens.map((token) => ({ ...token }));
  const marked: Token[] = [];
  for (const { value, added, removed } of own) {
    for (let length = value.length; length > 0 && left[0]; ) {
      const piece = left[0].text.slice(0, length);
      marked.push({ text: piece, look: left[0].look, isChanged: added || removed });
      left[0].text = left[0].text.slice(piece.length);
      if (!left[0].text) left.shift();
      length -= piece.length;
    }
  }
  return marked;
}
