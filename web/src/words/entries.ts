import type { Entry } from '../api/types';
import { entries, number } from '../lib/format';

export function isRestart(entry: Entry): boolean {
  return entry.epoch?.is_restart ?? false;
}

/** What a record of the signer's own says, in words. An ordinary entry speaks for itself. */
export function describeRecord(entry: Entry): string | undefined {
  switch (entry.kind) {
    case 'log':
      return undefined;
    case 'epoch':
      return describeEpoch(entry);
    case 'heartbeat':
      return 'Heartbeat';
    case 'dropped':
      return `The device dropped ${entry.dropped == null ? 'entries' : entries(entry.dropped)} before signing`;
    case 'close':
      return 'The device closed its log for good';
    default:
      return `A record of kind ${entry.kind}, which this release does not know`;
  }
}

function describeEpoch(entry: Entry): string {
  if (entry.epoch?.meaning === 'first_start') return 'First start';
  if (entry.epoch?.meaning === 'roll_over') return 'Routine change of keys';
  if (!isRestart(entry)) return 'An epoch record that this release cannot read';
  const last = entry.epoch?.last_index;
  if (last == null) return 'Restart; the device does not know the last index that it used';
  return `Restart after index ${number(last)}${entry.epoch?.meaning === 'uncertain_restart' ? ', or the one before' : ''}`;
}
