// Lays a stretch of entries out as rows, with each gap in its place.
import type { Entry, Finding, IndexRange, Order } from '../../api/types';

export type Row = IndexRange & { key: string } & (
    | { type: 'entry'; entry: Entry; flag?: Finding }
    | { type: 'absent'; finding: Finding }
    /** Indexes that a verified restart record says were skipped. */
    | { type: 'unused' }
    /** Indexes that an officer's order destroyed. */
    | { type: Destroyed['type'] }
    /** Indexes with no entry, which neither a finding nor a restart accounts for yet. */
    | { type: 'empty' }
  );

export type Destroyed = IndexRange & { type: 'erased' | 'expired' };

const FLAGS: Finding['kind'][] = ['fork', 'false_restart', 'lost_input', 'false_commitment'];

export function entryRows(entries: Entry[], findings: Finding[]): Row[] {
  const flags = findings.filter((finding) => FLAGS.includes(finding.kind));
  return entries.map((entry) => ({
    type: 'entry',
    key: `${entry.index}-${entry.copy}`,
    first: entry.index,
    last: entry.index,
    entry,
    flag: flags.find((finding) => finding.first_index <= entry.index && entry.index <= finding.last_index),
  }));
}

/**
 * `entries` are all that stand within `span`, in order. Gaps come from the entries themselves, and findings only name them,
 * so a row deleted a moment ago shows as a gap before the backend has noticed.
 */
export function rowsWithGaps(
  entries: Entry[],
  findings: Finding[],
  span: IndexRange,
  destroyed: Destroyed[] = [],
): Row[] {
  const absences = findings
    .filter(({ kind }) => kind === 'missing' || kind === 'possibly_lost')
    .sort((a, b) => a.first_index - b.first_index);
  const neverUsedFrom = new Map<number, number>();
  for (const { index, epoch } of entries) {
    if (epoch?.never_used_from != null) neverUsedFrom.set(index, epoch.never_used_from);
  }
  const rows: Row[] = [];
  let next = span.first;
  for (const row of entryRows(entries, findings)) {
    if (next < row.first)
      rows.push(...gapRows({ first: next, last: row.first - 1 }, absences, neverUsedFrom.get(row.first)));
    rows.push(row);
    next = row.last + 1;
  }
  const end = gapRows({ first: next, last: span.last }, absences).flatMap((row) => nameDestroyed(row, destroyed));
  // Past the last entry lies the future, unless a finding or an order says otherwise.
  return [...rows.flatMap((row) => nameDestroyed(row, destroyed)), ...end.filter((row) => row.type !== 'empty')];
}

/** In index order. `cut` is the lowest index that has not expired. */
export function destroyedBy(orders: Order[], cut: number): Destroyed[] {
  const erasures = orders.filter(({ kind, state }) => kind === 'erase' && state !== 'void');
  const erased = erasures
    .flatMap(({ indexes }) => indexes?.split(',') ?? [])
    .map((run): Destroyed => {
      const [first = 0, last = first] = run.split('-').map(Number);
      return { type: 'erased', first, last };
    });
  return [{ type: 'expired', first: 0, last: cut - 1 }, ...erased.sort((a, b) => a.first - b.first)];
}

/** An order names only a gap that no finding does. */
function nameDestroyed(row: Row, destroyed: Destroyed[]): Row[] {
  if (row.type !== 'empty') return [row];
  const rows: Row[] = [];
  let next = row.first;
  for (const run of destroyed) {
    const first = Math.max(next, run.first);
    const last = Math.min(row.last, run.last);
    if (first > last) continue;
    rows.push(...unnamedRows(next, first - 1), { type: run.type, key: `gap-${first}`, first, last });
    next = last + 1;
  }
  return [...rows, ...unnamedRows(next, row.last)];
}

function gapRows(gap: IndexRange, absences: Finding[], neverUsedFrom?: number): Row[] {
  const rows: Row[] = [];
  let next = gap.first;
  for (const finding of absences) {
    const first = Math.max(next, finding.first_index);
    const last = Math.min(gap.last, finding.last_index);
    if (first > last) continue;
    rows.push(...unnamedRows(next, first - 1, neverUsedFrom), {
      type: 'absent',
      key: `gap-${first}`,
      first,
      last,
      finding,
    });
    next = last + 1;
  }
  return [...rows, ...unnamedRows(next, gap.last, neverUsedFrom)];
}

function unnamedRows(first: number, last: number, neverUsedFrom?: number): Row[] {
  const unused = Math.max(first, neverUsedFrom ?? last + 1);
  const rows: Row[] = [
    { type: 'empty', key: `gap-${first}`, first, last: Math.min(last, unused - 1) },
    { type: 'unused', key: `gap-${unused}`, first: unused, last },
  ];
  return rows.filter((row) => row.first <= row.last);
}
