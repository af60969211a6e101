import { Refusal } from './errors';
import { MAX } from './limits';

const BLOCK = 512;

export interface ArchivedFile {
  path: string;
  content: Buffer;
}

/** With its header and padding, as it stood in the archive. */
export interface ReadFile extends ArchivedFile {
  blocks: Buffer;
}

export const END_OF_ARCHIVE = Buffer.alloc(2 * BLOCK);

const padded = (bytes: number): number => Math.ceil(bytes / BLOCK) * BLOCK;
const octal = (value: number, digits: number): string => value.toString(8).padStart(digits, '0');

function checksumOf(header: Buffer): number {
  return header.reduce((sum, byte, at) => sum + (at >= 148 && at < 156 ? 0x20 : byte), 0);
}

/** The room that a file of this size takes. */
export function archivedBytes(size: number): number {
  return BLOCK + padded(size);
}

/** A regular file with no owner and no time, so that the same content always gives the same bytes. */
export function blocksOf({ path, content }: ArchivedFile, mode: number): Buffer {
  const name = Buffer.from(path);
  const cut = name.length <= MAX.bundleNameBytes ? -1 : name.indexOf('/', name.length - MAX.bundleNameBytes - 1);
  if (name.length - cut - 1 > MAX.bundleNameBytes || cut > MAX.bundleFolderBytes)
    throw new Refusal(
      400,
      `${path} is too long a path for a bundle, which holds ${MAX.bundleFolderBytes} bytes before one of its slashes and ${MAX.bundleNameBytes} after; shorten it`,
    );
  const blocks = Buffer.alloc(archivedBytes(content.length));
  name.copy(blocks, 0, cut + 1);
  name.copy(blocks, 345, 0, Math.max(0, cut));
  blocks.write([octal(mode, 7), octal(0, 7), octal(0, 7), octal(content.length, 11), octal(0, 11)].join('\0'), 100);
  blocks.write('0', 156);
  blocks.write('ustar\x0000', 257);
  blocks.write(`${octal(checksumOf(blocks.subarray(0, BLOCK)), 6)}\0 `, 148);
  content.copy(blocks, BLOCK);
  return blocks;
}

/** Takes regular files alone: a link or an extended header could make a path lead elsewhere. */
export function readArchive(archive: Buffer): ReadFile[] {
  const files: ReadFile[] = [];
  for (let at = 0; ; ) {
    const header = archive.subarray(at, at + BLOCK);
    if (header.length === BLOCK && archive.subarray(at).every((byte) => byte === 0)) return files;
    const field = (from: number, length: number): string =>
      header.toString('utf8', from, from + length).split('\0')[0] as string;
    const number = (from: number, length: number): number => Number(`0o${field(from, length).trim()}`);
    const size = number(124, 12);
    const end = at + archivedBytes(size);
    if (field(257, 5) !== 'ustar' || number(148, 8) !== checksumOf(header) || !(end <= archive.length))
      throw new Refusal(
        400,
        `the bundle is not a whole USTAR archive (at byte ${at}); make it with "metaprompt promote"`,
      );
    const path = [field(345, MAX.bundleFolderBytes), field(0, MAX.bundleNameBytes)].filter(Boolean).join('/');
    if (!['0', ''].includes(field(156, 1)))
      throw new Refusal(400, `${JSON.stringify(path)} is not a regular file, and a bundle holds nothing else`);
    files.push({ path, content: archive.subarray(at + BLOCK, at + BLOCK + size), blocks: archive.subarray(at, end) });
    at = end;
  }
}
