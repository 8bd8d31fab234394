import { CircleDashed, RotateCcw } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { Link } from 'react-router';
import type { Entry, Finding } from '../../api/types';
import { capital, entries, indexes, number } from '../../lib/format';
import { entryPath } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { Text } from '../../ui/Text';
import { DeviceTime, Time } from '../../ui/Time';
import { describeRecord, isRestart } from '../../words/entries';
import { FINDINGS, SEVERITIES, VERDICTS, type Label } from '../../words/labels';
import type { Row } from './rows';

/** More than fits a row on any screen. The entry's own page has the rest. */
const MOST_CHARACTERS = 300;
const UNUSED: Label = { name: 'Never used', tone: 'plain', icon: RotateCcw };
const EMPTY: Label = { name: 'No entry', tone: 'warn', icon: CircleDashed };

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
  return row.type === 'unused' ? UNUSED : EMPTY;
}

function describeGap(row: Row): string {
  const place = indexes(row.first, row.last);
  const size = entries(row.last - row.first + 1);
  if (row.type === 'unused') return `The restart below skipped ${place}.`;
  if (row.type !== 'absent') return `Nothing stands at ${place}, and nothing explains that yet.`;
  if (row.finding.kind === 'missing') return `${capital(size)} missing at ${place}.`;
  return `Up to ${size} may have been lost in a restart, at ${place}.`;
}

function EntryCells({ entry, flag, search }: { entry: Entry; flag?: Finding; search?: string }): ReactNode {
  const record = describeRecord(entry);
  return (
    <>
      <span role="cell" className="muted">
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
        {record ? (
          <span className={isRestart(entry) ? 'record strong' : 'record'}>{record}</span>
        ) : (
          <Excerpt text={entry.payload} search={search} />
        )}
      </span>
    </>
  );
}

/** The start of a payload, or the part of it that the search found. */
function Excerpt({ text, search }: { text: string; search?: string }): ReactNode {
  // As in the backend's search, only ASCII letters match in either case.
  const fold = (value: string): string => value.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const found = search ? fold(text).indexOf(fold(search)) : -1;
  if (!search || found < 0) {
    return (
      <code>
        <Text>{text.slice(0, MOST_CHARACTERS)}</Text>
        {text.length > MOST_CHARACTERS && '…'}
      </code>
    );
  }
  const start = found > 40 ? found - 20 : 0;
  const end = found + search.length;
  return (
    <code>
      {start > 0 && '…'}
      <Text>{text.slice(start, found)}</Text>
      <mark>
        <Text>{text.slice(found, end)}</Text>
      </mark>
      <Text>{text.slice(end, end + MOST_CHARACTERS)}</Text>
    </code>
  );
}
