// Each finding in plain words. docs/auditor.md says the same, more briefly.
import type { NameComc } from '../api/hooks';
import type { Detail, Finding } from '../api/types';
import { capital, entries, indexes, number } from '../lib/format';
import { describeLoss } from './entries';

export interface Explanation {
  happened: string;
  proves: string;
  doesNotProve: string;
  next: string[];
}

type Of<K extends Detail['kind']> = Extract<Detail, { kind: K }>;

const EXPORT = 'Export this part of the log now, so that the evidence is in a file that you hold.';
const RESEND =
  'Have the device or its gateway send what it still holds. The finding closes by itself if the entries come.';

export function explain(finding: Finding, nameComc: NameComc): Explanation {
  const { detail, first_index: first, last_index: last } = finding;
  const place = indexes(first, last);
  const size = last - first + 1;
  switch (detail.kind) {
    case 'tampered':
      return tampered(detail, place);
    case 'false_commitment':
      return falseCommitment(detail, place, nameComc);
    case 'missing':
      return missing(place, size, finding.why);
    case 'lost_input':
      return lostInput(detail, place);
    case 'possibly_lost':
      return possiblyLost(place, size);
    case 'fork':
      return fork(detail, place);
    case 'false_restart':
      return falseRestart(detail, place);
    case 'silent':
      return detail.last_heard ? silent(place) : NEVER_HEARD;
    case 'ledger_mismatch':
      return ledgerMismatch(detail, finding.device != null);
  }
}

function tampered({ genuine_present, cross_checked }: Of<'tampered'>, place: string): Explanation {
  return {
    happened: `What is stored at ${place} is not what the device signed. The genuine entry is ${genuine_present ? 'there too' : 'not there'}.`,
    proves: cross_checked
      ? 'These bytes were changed after signing, or made by someone without the device’s key. The verdict rests on no single ComC’s word.'
      : 'These bytes do not fit the signature, going by the ComCs that answered. No second replica has confirmed that.',
    doesNotProve: `It does not show who changed the bytes or where, nor that the device was broken into.${cross_checked ? '' : ' One lying ComC with no replica would cause the same finding.'}`,
    next: [
      genuine_present
        ? 'Open the entry to see it beside the genuine one, and rely on the genuine one alone.'
        : 'Do not rely on this entry. Look for the original in the device’s outbox, the gateway’s spool or a backup, and send it again.',
      ...(cross_checked ? [] : ['Ask the operator to bring up a second replica of each share, then run an audit.']),
      EXPORT,
      'Find out who could write to the link, the gateway or the database at the time.',
    ],
  };
}

function falseCommitment(detail: Of<'false_commitment'>, place: string, nameComc: NameComc): Explanation {
  const comc = nameComc(detail.comc);
  const other = detail.other ? nameComc(detail.other) : 'its replica';
  const doesNotProve =
    'It says nothing against the device or its entries. They stay pending until a good answer decides them.';
  const check = 'Look at these entries in the log. Those that show as verified were decided by a good answer.';
  const replace = `Ask the operator to retire ${comc} and, if its keys may have been read, to mark share ${detail.share} as burnt.`;
  if (detail.cause === 'bad_certificate') {
    return {
      happened: `An answer from ${comc} about ${place} had no valid certificate.`,
      proves: `The machine that hosts ${comc}, or the network path to it, altered or made up an answer. The answer was not used.`,
      doesNotProve: `It does not accuse the enclave itself. ${doesNotProve}`,
      next: [check, `Ask the operator to examine the host of ${comc} and the path to it.`, EXPORT],
    };
  }
  if (detail.cause === 'bad_proof') {
    return {
      happened: `${comc} certified an answer with a false proof about ${place}.`,
      proves: `${comc} is faulty or breached: its own key signed an answer that a sound ComC never gives. The answer was not used.`,
      doesNotProve,
      next: [check, replace, EXPORT],
    };
  }
  if (detail.singled_out) {
    return {
      happened: `${comc} gave an answer about ${place} that its replica and the signatures contradict.`,
      proves: `Either ${comc} or its replica, ${other}, lied: both certified their answers. The signatures as received agree with ${other}, which points at ${comc}.`,
      doesNotProve,
      next: [check, replace, EXPORT],
    };
  }
  return {
    happened: `${comc} and its replica, ${other}, contradicted each other about ${place}.`,
    proves: 'One of the two lied, since both certified their answers.',
    doesNotProve: `It does not show which of the two. ${doesNotProve}`,
    next: [check, `Ask the operator to examine both, and to add a third replica of share ${detail.share}.`, EXPORT],
  };
}

function missing(place: string, size: number, why?: string | null): Explanation {
  return {
    happened: `${capital(entries(size))} ${size === 1 ? 'is' : 'are'} missing at ${place}, and no restart explains the gap.${why ? ` ${why}` : ''}`,
    proves: 'The device’s log went on past this place, and the backend holds no entry here.',
    doesNotProve:
      'It does not show whether the entries were deleted, lost on the way or are only late, nor what they said.',
    next: [RESEND, 'If they do not come, compare with your SIEM’s copy and find out who could delete them.', EXPORT],
  };
}

function lostInput({ cause }: Of<'lost_input'>, place: string): Explanation {
  return {
    happened: `At ${place} the device signed that input was lost, or may have been: ${describeLoss(cause)}.`,
    proves:
      'The device itself could not be sure of signing all that it was given. The log may lack messages here, with no gap in its indexes.',
    doesNotProve: 'It does not show that anything was lost, unless the entry gives a count, nor that anybody meant it.',
    next: [
      'Open the entry, which names the source.',
      'Find out who removed the file or stopped the logging at that time. If the cause is innocent, explain the finding.',
      EXPORT,
    ],
  };
}

function possiblyLost(place: string, size: number): Explanation {
  return {
    happened: `The device restarted, and up to ${entries(size)} may have been lost at ${place}.`,
    proves: 'The device stopped without warning, and cannot tell whether it had used these indexes.',
    doesNotProve: 'It does not show that anything was lost or removed. An ordinary power cut causes this notice.',
    next: [
      'Check that a restart or power cut at this time is plausible, then acknowledge the notice.',
      'If every entry matters, ask the firmware’s author to give the device an outbox.',
    ],
  };
}

function fork({ whole_device }: Of<'fork'>, place: string): Explanation {
  return {
    happened: `Two different entries both carry a valid signature at ${place}.`,
    proves: `The device’s key was used twice: it was cloned, or its storage was put back to an earlier state.${whole_device ? ' This device has one key for its whole life, and a fork gives that key away.' : ''}`,
    doesNotProve: 'It does not show which entry is the true one, nor whether this was an attack or a restored backup.',
    next: [
      whole_device
        ? 'Rely on no entry of this device. All of them now show as “After compromise”.'
        : 'Rely on neither entry.',
      'Declare the device compromised from the first forked index, and have it provisioned anew.',
      EXPORT,
    ],
  };
}

function falseRestart({ record }: Of<'false_restart'>, place: string): Explanation {
  return {
    happened: `The record at index ${number(record)} disowns entries that verify, within ${place}.`,
    proves:
      'A restart or close record, signed with the device’s key, calls indexes unused that were used. It no longer explains any gap.',
    doesNotProve:
      'It does not show who made the record. An intruder hiding entries would, and so would restored storage.',
    next: [
      'Read the entries that the record denies: they may be what someone wanted to hide.',
      `Unless a restored backup explains it, declare the device compromised from index ${number(record)}.`,
      EXPORT,
    ],
  };
}

function silent(place: string): Explanation {
  return {
    happened: `The heartbeat is overdue. The last verified entry is at ${place}.`,
    proves: 'No new entry of this device has verified for more than two heartbeat periods.',
    doesNotProve: 'It does not show why. The device may be off or cut off, or someone may be holding back its entries.',
    next: [
      'Check the device’s power, its link and its gateway. The finding closes by itself when the device speaks again.',
      'If it is off on purpose or gone for good, have an admin pause or retire it. If it was stolen, declare it compromised.',
    ],
  };
}

const NEVER_HEARD: Explanation = {
  happened: 'The device was put in service, and has never been heard from.',
  proves: 'No entry of this device has verified.',
  doesNotProve: 'It does not show why. The device may not be installed yet, or its entries may not get through.',
  next: [
    'Check the device’s power, its link and its gateway.',
    'If it is not in use yet, have an admin put it back in stock.',
  ],
};

function ledgerMismatch({ leaf }: Of<'ledger_mismatch'>, isOfDevice: boolean): Explanation {
  const unplaced = isOfDevice
    ? 'What the database holds of this device is not what the backend stored.'
    : 'The ledger is not the one that a checkpoint covers: it was rolled back or rewritten.';
  const lost = isOfDevice
    ? 'Entries or records of this device were lost or changed.'
    : 'Entries of any device may be gone.';
  return {
    happened:
      leaf == null
        ? unplaced
        : `The ledger has lost or changed its record number ${number(leaf)}, which a checkpoint covers.`,
    proves: `The database no longer holds everything that the backend once signed for. ${lost}`,
    doesNotProve:
      'It does not show whether this was an attack, a failed disk or a restored backup, and it accuses no device.',
    next: [
      'Keep every checkpoint that you or your SIEM hold: they are the proof.',
      'Ask the operator to preserve the database and its backups as they are.',
      'Audit each device against an earlier checkpoint to learn which entries are gone.',
    ],
  };
}
