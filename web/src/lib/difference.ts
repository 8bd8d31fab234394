import { diffArrays } from 'diff';

/** For each of two sequences, whether each item is absent from the other. */
export type Changed = [boolean[], boolean[]];

/** Past this many edits a search for the fewest would stall the page. */
const MOST_EDITS = 400;

export function difference<T>(left: T[], right: T[]): Changed {
  const changes = diffArrays(left, right, { maxEditLength: MOST_EDITS });
  if (!changes) return allBetweenCommonEnds(left, right);
  return [
    changes.filter((change) => !change.added).flatMap((change) => change.value.map(() => change.removed)),
    changes.filter((change) => !change.removed).flatMap((change) => change.value.map(() => change.added)),
  ];
}

function allBetweenCommonEnds<T>(left: T[], right: T[]): Changed {
  const shorter = Math.min(left.length, right.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && left[head] === right[head]) head++;
  while (head + tail < shorter && left.at(-1 - tail) === right.at(-1 - tail)) tail++;
  const mark = (items: T[]): boolean[] => items.map((_, at) => at >= head && at < items.length - tail);
  return [mark(left), mark(right)];
}

/** Splits text into words and single other characters, so that a changed number is marked as a whole. */
export function words(text: string): string[] {
  return text.match(/[\p{L}\p{N}]{1,32}|[^]/gu) ?? [];
}

export interface Run<T> {
  changed: boolean;
  items: T[];
}

/** Joins neighbours that are both changed or both not. */
export function runs<T>(items: T[], changed: boolean[] = []): Run<T>[] {
  const joined: Run<T>[] = [];
  items.forEach((item, at) => {
    const last = joined.at(-1);
    const isChanged = changed[at] ?? false;
    if (last?.changed === isChanged) last.items.push(item);
    else joined.push({ changed: isChanged, items: [item] });
  });
  return joined;
}
