// Turns the backend's cells into one track for each thing that a log holds.
import type { IndexRange, Strip } from '../../api/types';
import { keysOf } from '../../lib/format';
import { FINDINGS, RESTART, VERDICTS, type Label } from '../../words/labels';

const LABELS = {
  verified: VERDICTS.verified,
  after_compromise: VERDICTS.after_compromise,
  pending: VERDICTS.pending,
  tampered: FINDINGS.tampered,
  missing: FINDINGS.missing,
  lost_input: FINDINGS.lost_input,
  fork: FINDINGS.fork,
  false_restart: FINDINGS.false_restart,
  false_commitment: FINDINGS.false_commitment,
  possibly_lost: FINDINGS.possibly_lost,
  restart: RESTART,
};

type Kind = keyof typeof LABELS;
type Marks = Strip['cells'][number]['marks'];

/** A cell that holds any of these is not drawn as verified, however much else in it is. */
const DOUBTS: Kind[] = ['after_compromise', 'pending', 'tampered', 'missing', 'fork', 'possibly_lost'];

export interface Track {
  kind: Kind;
  label: Label;
  /** Each starts at an exact index, and ends with the last cell that it reaches. */
  runs: IndexRange[];
}

/** Nothing below `cut`, where the log has expired, is drawn as verified. */
export function tracksOf(strip: Strip, cut = 0): Track[] {
  const marked = new Map(strip.cells.map((cell) => [cell.number, cell.marks]));
  const tracks = keysOf(LABELS).map((kind): Track => ({ kind, label: LABELS[kind], runs: [] }));
  for (let cell = 0, start = strip.first_index; start <= strip.last_index; cell++, start += strip.cell_width) {
    const marks = marked.get(cell) ?? {};
    const cellEnd = Math.min(start + strip.cell_width - 1, strip.last_index);
    for (const { kind, runs } of tracks) {
      const end = kind === 'verified' ? Math.min(cellEnd, strip.highest_verified ?? -1) : cellEnd;
      const first = kind === 'verified' ? verifiedFrom(strip, marks, Math.max(start, cut)) : marks[kind];
      if (first === undefined || first > end) continue;
      const previous = runs.at(-1);
      if (kind === 'restart') runs.push({ first, last: first });
      else if (previous?.last === first - 1) previous.last = end;
      else runs.push({ first, last: end });
    }
  }
  return tracks.filter(({ kind, runs }) => kind === 'verified' || runs.length > 0);
}

function verifiedFrom(strip: Strip, marks: Marks, start: number): number | undefined {
  if (start > (strip.highest_verified ?? -1) || DOUBTS.some((kind) => kind in marks)) return undefined;
  return marks.unused === start ? marks.restart : start;
}

const NARROWEST = 20;

/** A stretch of about `size` indexes around `centre`, moved to lie within 0 and `end`. */
export function around(centre: number, size: number, end: number): IndexRange {
  const width = Math.min(Math.max(Math.round(size), NARROWEST), end + 1);
  const first = Math.max(0, Math.min(Math.round(centre - width / 2), end + 1 - width));
  return { first, last: first + width - 1 };
}

/** Round indexes to label the axis with. */
export function ticksOf({ first, last }: IndexRange): number[] {
  const rough = Math.max(1, (last - first) / 7);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const ticks = [];
  for (let tick = Math.ceil(first / step) * step; tick <= last; tick += step) ticks.push(tick);
  return ticks;
}
