import type { IndexRange } from '../api/types';

export const MAX_INDEX = 0xffff_ffff;

/** Reads "1234" or "1,234", as the console itself writes it. */
export function parseIndex(text: string): number | undefined {
  if (!/^(\d+|[1-9]\d{0,2}(,\d{3})+)$/.test(text.trim())) return undefined;
  const index = Number(text.replaceAll(',', ''));
  return index <= MAX_INDEX ? index : undefined;
}

/** Reads a field that may be empty, and throws a sentence about anything but an index. */
export function optionalIndex(label: string, text: string): number | undefined {
  const index = parseIndex(text);
  if (index === undefined && text.trim()) throw new Error(`${label} must be a whole number, such as 1200.`);
  return index;
}

/** Reads "7, 10-20". A wrong guess would disclose a payload, so it throws a sentence about whatever has two readings. */
export function parseRanges(text: string): IndexRange[] {
  const unclear = /\d+,\d{3}(?!\d)/.exec(text)?.[0];
  if (unclear) throw new Error(`“${unclear}” could be one index or two. Drop the comma, or put a space after it.`);
  const parts = text.replace(/\s*(?:[-–]|to)\s*/g, '-').split(/[\s,;]+/);
  return parts.filter(Boolean).map((part) => {
    const ends = part.split('-').map(parseIndex);
    const first = ends[0];
    const last = ends.at(-1);
    if (ends.length > 2 || first === undefined || last === undefined || first > last) {
      throw new Error(`“${part}” is neither an index such as 7 nor a rising range such as 10-20.`);
    }
    return { first, last };
  });
}
