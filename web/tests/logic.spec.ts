// The console's own reasoning, which needs no browser.
import { expect, test } from '@playwright/test';
import type { Entry, Finding, Strip } from '../src/api/types';
import { difference } from '../src/lib/difference';
import { parseIndex, parseRanges } from '../src/lib/indexes';
import { tracksOf } from '../src/pages/device/tracks';
import { rowsWithGaps } from '../src/pages/device/rows';
import { describeRecord } from '../src/words/entries';

const entry = (index: number, more: Partial<Entry> = {}) => ({ index, verdict: 'verified', ...more }) as Entry;
const restart = (index: number, never_used_from: number | null) =>
  entry(index, { epoch: { cause: 2, meaning: 'restart', is_restart: true, last_index: 0, never_used_from } });
const layout = (entries: Entry[], findings: Partial<Finding>[] = []) =>
  rowsWithGaps(entries, findings as Finding[], { first: 0, last: 999 }).map(
    (row) => `${row.type} ${row.first}-${row.last}`,
  );

test('a gap shows before any finding names it', () => {
  expect(layout([entry(1), entry(4)])).toEqual(['empty 0-0', 'entry 1-1', 'empty 2-3', 'entry 4-4']);
});

test('only the indexes that the backend says a restart skipped show as unused', () => {
  expect(layout([entry(0), restart(256, 6)])).toEqual(['entry 0-0', 'empty 1-5', 'unused 6-255', 'entry 256-256']);
  expect(layout([entry(0), restart(256, null)])).toContain('empty 1-255');
});

test('a forged copy beside a restart record does not hide what it skipped', () => {
  for (const copies of [
    [restart(256, 6), restart(256, null)],
    [restart(256, null), restart(256, 6)],
  ]) {
    expect(layout([entry(0), ...copies])).toContain('unused 6-255');
  }
});

test('a finding outranks a restart record, and shows past the last entry', () => {
  const missing = (first_index: number, last_index: number) => ({ kind: 'missing', first_index, last_index }) as const;
  const entries = [entry(0), restart(256, 1)];
  expect(layout(entries, [missing(257, 260), missing(1, 255)])).toEqual([
    'entry 0-0',
    'absent 1-255',
    'entry 256-256',
    'absent 257-260',
  ]);
});

test('the strip draws as verified no cell that is in doubt, unused or past the last verdict', () => {
  const cells: Strip['cells'] = [
    { number: 1, marks: { pending: 15 } },
    { number: 3, marks: { unused: 30 } },
    { number: 4, marks: { unused: 40, restart: 48 } },
  ];
  const tracks = tracksOf({ first_index: 0, last_index: 79, cell_width: 10, highest_verified: 59, cells });
  expect(tracks.map(({ kind, runs }) => `${kind} ${runs.map((run) => `${run.first}-${run.last}`).join()}`)).toEqual([
    'verified 0-9,20-29,48-59',
    'pending 15-19',
    'restart 48-48',
  ]);
  const [afterExpiry] = tracksOf({ first_index: 0, last_index: 59, cell_width: 10, highest_verified: 59, cells }, 25);
  expect(afterExpiry?.runs[0]).toEqual({ first: 25, last: 29 });
});

test('indexes and ranges are read as people type them, and never guessed', () => {
  expect([' 1200 ', '1,200', '1.200', '12,00', '-1', '1e3', '4294967296'].map(parseIndex).filter(Boolean)).toEqual([
    1200, 1200,
  ]);
  for (const text of ['7, 10-20', '7,10 - 20,', '7; 10–20', '7\n10 to 20']) {
    expect(parseRanges(text)).toEqual([
      { first: 7, last: 7 },
      { first: 10, last: 20 },
    ]);
  }
  for (const text of ['1,200', '20-10', '1-2-3', '5-', 'all']) expect(() => parseRanges(text)).toThrow(`“${text}”`);
});

test('payloads too unlike to match up are marked from the first difference to the last', () => {
  const [left, right] = difference([0, ...Array<number>(900).fill(1), 9], [0, ...Array<number>(800).fill(2), 9]);
  expect([left.indexOf(true), left.lastIndexOf(true), right.indexOf(true), right.lastIndexOf(true)]).toEqual([
    1, 900, 1, 800,
  ]);
});

test('a boot is told by what the device knew', () => {
  const boot = { reset_causes: ['power_on', 'watchdog'], firmware_version: '1.2.0', firmware_hash: '' };
  expect(describeRecord(entry(1, { kind: 'boot', boot }))).toBe(
    'The device booted; reset by power on, watchdog; firmware 1.2.0',
  );
});
