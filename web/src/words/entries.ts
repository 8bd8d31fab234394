import type { Entry } from '../api/types';
import { count, entries, number } from '../lib/format';

const LOSSES = new Map([
  ['stopped', 'it was still queued at a stop or a reboot'],
  ['halted', 'logging was switched off'],
  ['filtered', 'a filter was changed'],
  ['backlog', 'it did not survive a crash'],
  ['gone', 'its file or journal went before it was read to the end'],
  ['place', 'the reader is not sure of its place'],
  ['unreadable', 'it cannot be read'],
  ['overrun', 'it came faster than it could be taken'],
]);

export function describeLoss(cause = ''): string {
  return LOSSES.get(cause) ?? 'the cause is not known';
}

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
    case 'lost':
      return `Input${entry.source ? ` from ${entry.source}` : ''} was lost, or may have been${entry.lost?.count ? ` (${count(entry.lost.count, 'message')})` : ''}: ${describeLoss(entry.lost?.cause)}`;
    case 'boot':
      return describeBoot(entry);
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

function describeBoot({ boot }: Entry): string {
  const facts = [
    boot?.reset_causes.length && `reset by ${boot.reset_causes.join(', ').replaceAll('_', ' ')}`,
    boot?.firmware_version && `firmware ${boot.firmware_version}`,
    boot?.firmware_hash && `hash ${boot.firmware_hash}`,
  ];
  return ['The device booted', ...facts.filter(Boolean)].join('; ');
}
