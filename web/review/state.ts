// What a reviewer has seen and written. It stays in this browser until the review is sent.
import type { Comment, Range } from '../../core/reviews/review';
import type { Answer } from '../../mcp-gateway/tool-types';
import { saved } from '../data/personal';
import type { Store } from '../data/store';

const REMEMBERED_FILES = 20_000;
const REMEMBERED_RUNS = 1000;

export type DiffFile = Answer<'run.diff'>['files'][number];
export type Review = Answer<'run.reviews'>[number];
export type Place = Omit<Comment, 'body'>;

export interface Draft extends Comment {
  id: string;
  isOpen?: boolean;
}

/** What all parts of one diff share. */
export interface DiffView {
  runId: string;
  range: Range;
  isSideBySide: boolean;
  mayComment: boolean;
  /** Those that were sent on this very result. */
  reviews: Review[];
}

/** Files are known by their versions, so a mark holds in a follow-up for as long as the file's change is the same. */
export const seenFiles = saved<string[]>('seen-files', []);
export const lookedAt = saved<string[]>('looked-at', []);
export const prefersSideBySide = saved('side-by-side', false);

export function markSeen(version: string, isSeen: boolean): void {
  const others = seenFiles.value.filter((other) => other !== version);
  seenFiles.set(isSeen ? [...others, version].slice(-REMEMBERED_FILES) : others);
}

export function noteLook(runId: string): void {
  if (!lookedAt.value.includes(runId)) lookedAt.set([...lookedAt.value, runId].slice(-REMEMBERED_RUNS));
}

export function draftsOf(runId: string): Store<Draft[]> {
  return saved<Draft[]>(`comments:${runId}`, []);
}

/** Without `changes`, the draft is deleted. */
export function changeDraft(runId: string, id: string, changes?: Partial<Draft>): void {
  const drafts = draftsOf(runId);
  drafts.set(drafts.value.flatMap((draft) => (draft.id !== id ? draft : changes ? { ...draft, ...changes } : [])));
}

/** The id of the draft whose text box takes the focus when it shows. */
export const focus: { draftId?: string } = {};

/** With `extend`, the comment that is being written on that side of the file grows to take in the line. */
export function beginComment(runId: string, place: Place, extend = false): void {
  const drafts = draftsOf(runId);
  const { path, side, line } = place;
  const open = drafts.value.findLast((draft) => draft.isOpen && draft.path === path && draft.side === side);
  if (open && line && open.line && extend) {
    const [first, last] = [Math.min(open.line, line), Math.max(open.endLine ?? open.line, line)];
    focus.draftId = open.id;
    changeDraft(runId, open.id, { line: first, endLine: last > first ? last : undefined });
    return;
  }
  focus.draftId = crypto.getRandomValues(new Uint32Array(2)).join('-');
  drafts.set([
    ...drafts.value.filter(({ body }) => body.trim()),
    { ...place, id: focus.draftId, body: '', isOpen: true },
  ]);
}

export function placeIn({ path, oldPath = path }: DiffFile, range: Range, side: 'old' | 'new', line?: number): Place {
  return side === 'old' ? { path: oldPath, side, line, ...range } : { path, side, line };
}

/** The old side of a file has other lines in each range, so a comment on it shows only in its own. */
export function isOnFile(place: Place, { path, oldPath = path }: DiffFile, { own, since }: Range): boolean {
  if (place.side !== 'old') return place.path === path;
  return place.path === oldPath && !place.own === !own && place.since === since;
}
