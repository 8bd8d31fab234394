import { CalendarX, CircleDashed, Eraser, RotateCcw } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { Link } from 'react-router';
import type { Entry, Finding } from '../../api/types';
import { capital, entries, indexes, number } from '../../lib/format';
import { entryPath } from '../../lib/view';
import { Badge } from '../../ui/Badge';

import { DeviceTime, Time } from '../../ui/Time';
import { describeRecord } from '../../words/entries';
import { FINDINGS, SEVERITIES, VERDICTS, type Label } from '../../words/labels';
import { Message } from '../entry/Message';
import type { Row } from './rows';

const GAPS = {
  unused: { name: 'Never used', tone: 'plain', icon: RotateCcw },
  erased: { name: 'Erased', tone: 'plain', icon: Eraser },
  expired: { name: 'Expired', tone: 'plain', icon: CalendarX },
  empty: { name: 'No entry', tone: 'warn', icon: CircleDashed },
} satisfies Record<string, Label>;

interface Props {
  row: Row;
  top: number;
  isTarget: boolean;
  search?: string;
}

export const LogRow = memo(function LogRow({ row, top, isTarget, search }: Props): ReactNode {
  const label = labelOf(row);
  return (
    <div role="row" className={`log-row ${label.tone}`} style={{ top }} aria-current={isTarget || undefined}>
      <span role="cell" className="number">
        {row.type === 'entry' ? (
          <Link to={entryPath(row.entry.device, row.first, row.entry.copy)}>{number(row.first)}</Link>
        ) : row.type === 'absent' ? (
          <Link to={`/findings/${row.finding.id}`}>{number(row.first)}</Link>
        ) : (
          number(row.first)
        )}
      </span>
      <span role="cell">
        <Badge label={label} quiet />
        {row.type === 'entry' && row.flag?.kind === 'false_commitment' && <FalseCommitmentSign />}
      </span>
      {row.type === 'entry' ? (
        <EntryCells entry={row.entry} flag={row.flag} search={search} />
      ) : (
        <span role="cell" className="gap">
          {describeGap(row)}
        </span>
      )}
    </div>
  );
});

/** It accuses a ComC and not the entry, and can cover thousands of rows, so it keeps to an icon. */
function FalseCommitmentSign(): ReactNode {
  const { name, tone, icon: Icon } = FINDINGS.false_commitment;
  return (
    <span
      className={`sign toned ${tone}`}
      role="img"
      aria-label={name}
      title={`${name}: a ComC gave a false answer about this entry`}
    >
      <Icon aria-hidden />
    </span>
  );
}

function labelOf(row: Row): Label {
  if (row.type === 'entry') return VERDICTS[row.entry.verdict];
  if (row.type === 'absent') return FINDINGS[row.finding.kind];
  return GAPS[row.type];
}

function describeGap(row: Row): string {
  const place = indexes(row.first, row.last);
  const size = entries(row.last - row.first + 1);
  if (row.type === 'unused') return `The restart below skipped ${place}.`;
  if (row.type === 'erased' || row.type === 'expired')
    return `${GAPS[row.type].name} under an officer’s order: ${place}.`;
  if (row.type !== 'absent') return `Nothing stands at ${place}, and nothing explains that yet.`;
  if (row.finding.kind === 'missing') return `${capital(size)} missing at ${place}.`;
  return `Up to ${size} may have been lost in a restart, at ${place}.`;
}

function EntryCells({ entry, flag, search }: { entry: Entry; flag?: Finding; search?: string }): ReactNode {
  const record = describeRecord(entry);
  return (
    <>
      <span role="cell" className="muted not-on-phones">
        <Time at={entry.received} bare />
      </span>
      <span role="cell" className="muted wide-only">
        <DeviceTime entry={entry} precise bare />
      </span>
      <span role="cell" className={entry.severity <= 4 ? 'strong wide-only' : 'muted wide-only'}>
        {!record && SEVERITIES[entry.severity]}
      </span>
      <span role="cell" className="message">
        {flag && flag.kind !== 'false_commitment' && <Badge label={FINDINGS[flag.kind]} />}
        <Message entry={entry} search={search} />
      </span>
    </>
  );
}
