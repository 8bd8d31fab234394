// The name, icon and tone of everything that the console judges. No tone is used without its name.
import {
  Archive,
  BookX,
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CircleOff,
  FileX,
  GitFork,
  History,
  Hourglass,
  Lock,
  OctagonX,
  Package,
  Pause,
  RotateCcw,
  ServerCrash,
  ShieldOff,
  SquareDashed,
  TriangleAlert,
  WifiOff,
  type LucideIcon,
} from 'lucide-react';
import type { DeviceState, FindingKind, Mode, Verdict } from '../api/types';

export type Tone = 'good' | 'bad' | 'warn' | 'taint' | 'wait' | 'plain';

export interface Label {
  name: string;
  tone: Tone;
  icon: LucideIcon;
}

export const VERDICTS: Record<Verdict, Label & { meaning: string }> = {
  verified: {
    name: 'Verified',
    tone: 'good',
    icon: CircleCheck,
    meaning: 'These are the exact bytes that the device’s key signed for this place in its log.',
  },
  pending: {
    name: 'Pending',
    tone: 'wait',
    icon: Hourglass,
    meaning: 'This entry has not been checked yet, so it is neither good nor bad. Do not rely on it until it verifies.',
  },
  tampered: {
    name: 'Tampered',
    tone: 'bad',
    icon: OctagonX,
    meaning: 'These bytes are not what the device signed. That says nothing of who changed them, or where.',
  },
  after_compromise: {
    name: 'After compromise',
    tone: 'taint',
    icon: ShieldOff,
    meaning:
      'The signature holds, but an intruder may have made it: the device was declared compromised, or a fork gave away its only key.',
  },
};

/** The worst first. */
export const FINDINGS: Record<FindingKind, Label> = {
  ledger_mismatch: { name: 'Ledger mismatch', tone: 'bad', icon: BookX },
  fork: { name: 'Fork', tone: 'bad', icon: GitFork },
  false_restart: { name: 'False restart', tone: 'bad', icon: CircleOff },
  tampered: VERDICTS.tampered,
  missing: { name: 'Missing', tone: 'bad', icon: SquareDashed },
  lost_input: { name: 'Lost input', tone: 'bad', icon: FileX },
  false_commitment: { name: 'False commitment', tone: 'warn', icon: ServerCrash },
  silent: { name: 'Silent', tone: 'warn', icon: WifiOff },
  possibly_lost: { name: 'Possibly lost', tone: 'plain', icon: CircleHelp },
};

export const RESTART: Label = { name: 'Restart', tone: 'plain', icon: RotateCcw };

/** The worst first. */
export const DEVICE_STATES: Record<DeviceState, Label> = {
  compromised: { name: 'Compromised', tone: 'taint', icon: ShieldOff },
  findings: { name: 'Has findings', tone: 'bad', icon: TriangleAlert },
  silent: FINDINGS.silent,
  predecessor_at_fault: { name: 'Earlier unit at fault', tone: 'warn', icon: History },
  pending: VERDICTS.pending,
  paused: { name: 'Paused', tone: 'plain', icon: Pause },
  in_stock: { name: 'In stock', tone: 'plain', icon: Package },
  new: { name: 'Not heard yet', tone: 'plain', icon: CircleDashed },
  ok: { name: 'In order', tone: 'good', icon: CircleCheck },
  closed: { name: 'Closed', tone: 'plain', icon: Lock },
  retired: { name: 'Retired', tone: 'plain', icon: Archive },
};

export const TROUBLED: DeviceState[] = ['compromised', 'findings', 'silent', 'predecessor_at_fault'];

export const MODES: Record<Mode, string> = {
  hardware: 'SGX hardware',
  simulated: 'Simulated enclave',
  native: 'Ordinary process',
};

/** By syslog's numbers. */
export const SEVERITIES = ['Emergency', 'Alert', 'Critical', 'Error', 'Warning', 'Notice', 'Info', 'Debug'];
