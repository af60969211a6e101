// How text is cut into the terms of the search index, and a search into the terms that a run must have.
// Postgres's own parser keeps a path in one piece and depends on the database's locale, so it is not used.

/** Far below the 1 MiB that a tsvector holds, of which a run has one for its text and its paths together. */
const INDEXED_BYTES = 300_000;
const WORD_CHARACTERS = 40;

/** Scripts that are written without spaces have a word for each character, and so do pictures. */
const ALONE = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{Extended_Pictographic}`;
const WORD = new RegExp(String.raw`[${ALONE}]|(?:(?![${ALONE}])[\p{L}\p{N}\p{M}]){1,1000}`, 'gu');

/** Drops accents, and the "run_" of ids, which would make each run a match for "run". */
function normalized(text: string): string {
  return text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f\ufe0f]/g, '')
    .normalize('NFC')
    .replace(/\brun_(?=[0-9a-f]{4})/gi, '');
}

/** The words of each distinct stretch of text between spaces. */
function* chunksOf(text: string): Generator<string[]> {
  for (const chunk of new Set(normalized(text).split(/\s+/))) {
    const words = chunk.match(WORD);
    if (words) yield words;
  }
}

function termOf(word: string): string {
  const term = word.toLowerCase().replaceAll('ς', 'σ');
  return term.length > WORD_CHARACTERS ? [...term].slice(0, WORD_CHARACTERS).join('') : term;
}

/** Each word with the one that is joined to it, so that "src/date.ts" is not found in "src/a.ts and date.js". */
function pairsOf(words: readonly string[]): string[] {
  const terms = words.map(termOf);
  return terms.map((term, index) => (index + 1 < terms.length ? `${term}/${terms[index + 1]}` : term));
}

/** The distinct terms of some texts, the first ones first, as far as the index holds them. */
export function termsOf(texts: readonly (string | undefined)[]): string[] {
  const terms = new Set<string>();
  let bytes = 0;
  for (const text of texts)
    for (const words of chunksOf(text ?? '')) {
      const humps = words.flatMap((word) => word.split(/(?<=\p{Ll})(?=\p{Lu})/u).slice(1));
      for (const term of [...pairsOf(words), ...humps.map(termOf)]) {
        if (!terms.has(term)) bytes += Buffer.byteLength(term) + 4;
        if (bytes > INDEXED_BYTES) return [...terms];
        terms.add(term);
      }
    }
  return [...terms];
}

/** A tsquery for runs that have each word of a search, or a longer one that starts so. Terms hold no quote. */
export function queryOf(search: string): string | undefined {
  const conditions = [...chunksOf(search)].flatMap((words) => {
    const terms = words.length > 1 ? pairsOf(words).slice(0, -1) : pairsOf(words);
    return terms.map((term, index) => `'${term}'${index === terms.length - 1 ? ':*' : ''}`);
  });
  return [...new Set(conditions)].join(' & ') || undefined;
}
