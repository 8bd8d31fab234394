import { useMemo, type ReactNode } from 'react';
import type { Entry, Evidence } from '../../api/types';
import { fromBase64 } from '../../lib/bytes';
import { difference, words } from '../../lib/difference';
import { capital, count, number } from '../../lib/format';
import { useView } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { Segments } from '../../ui/controls';
import { Card, Fact, Notice } from '../../ui/layout';
import { Name, Text } from '../../ui/Text';
import { DeviceTime, Time } from '../../ui/Time';
import { describeRecord } from '../../words/entries';
import { SEVERITIES, VERDICTS } from '../../words/labels';
import { HexPayload, TextPayload } from './Payload';

type Format = 'text' | 'hex';

/** An entry's payload and header, beside those of another at the same index if there is one. */
export function Content({ chosen, other }: { chosen: Evidence; other?: Evidence }): ReactNode {
  const view = useView();
  const format = view.choice('as', ['text', 'hex'] as const) ?? fittingFormat(chosen.entry, other?.entry);
  const changed = useMemo(() => {
    const units = ({ entry }: Evidence): (string | number)[] =>
      format === 'text' ? words(entry.payload) : [...fromBase64(entry.payload_base64)];
    return other && difference(units(chosen), units(other));
  }, [chosen, other, format]);
  const aside = (
    <>
      {other && (
        <span className="muted">
          {other.entry.payload_base64 === chosen.entry.payload_base64
            ? 'The payloads are the same; other differences are'
            : 'Differences are'}{' '}
          <mark>marked</mark>
        </span>
      )}
      <Segments
        label="Show the payload as"
        value={format}
        options={[
          ['text', 'Text'],
          ['hex', 'Hex'],
        ]}
        onChange={(as) => view.set({ as }, { replace: true })}
      />
    </>
  );
  return (
    <Card title="Content" aside={aside}>
      {format === 'text' && mayHideDifference(chosen.entry, other?.entry) && (
        <Notice tone="warn">Some of these bytes are not text. Only Hex shows every difference.</Notice>
      )}
      <div className={other && 'compared'}>
        <Side evidence={chosen} against={other} format={format} changed={changed?.[0]} />
        {other && <Side evidence={other} against={chosen} format={format} changed={changed?.[1]} />}
      </div>
    </Card>
  );
}

/** Hex for the signer's own records, and wherever text would hide a difference in bytes that are not UTF-8. */
function fittingFormat(entry: Entry, other?: Entry): Format {
  return describeRecord(entry) || mayHideDifference(entry, other) ? 'hex' : 'text';
}

/** As text, all bytes that are not UTF-8 look alike. */
function mayHideDifference(entry: Entry, other?: Entry): boolean {
  return !!other && other.payload_base64 !== entry.payload_base64 && (entry.payload + other.payload).includes('\ufffd');
}

function roleOf({ entry }: Evidence, against: Evidence): string {
  if (entry.verdict === 'tampered') return 'Altered copy';
  if (entry.verdict === 'pending') return 'Unchecked copy';
  return entry.verdict === 'verified' && against.entry.verdict === 'tampered' ? 'Genuine entry' : 'Signed copy';
}

interface SideProps {
  evidence: Evidence;
  against?: Evidence;
  format: Format;
  changed?: boolean[];
}

function Side({ evidence, against, format, changed }: SideProps): ReactNode {
  const { entry } = evidence;
  const bytes = useMemo(() => fromBase64(entry.payload_base64), [entry.payload_base64]);
  const label = VERDICTS[entry.verdict];
  const role = against && roleOf(evidence, against);
  const record = describeRecord(entry);
  const marked = (shown: ReactNode, read: (of: Evidence) => unknown): ReactNode =>
    against && read(against) !== read(evidence) ? <mark>{shown}</mark> : shown;
  return (
    <div className={`stack side ${label.tone}`} role="group" aria-label={role ?? 'Entry'}>
      {role && (
        <h3 className="row">
          {role} <Badge label={label} />
        </h3>
      )}
      {record && (
        <p className="large">
          <Text>{record}</Text>
        </p>
      )}
      {bytes.length === 0 ? (
        <p className="muted">The payload is empty.</p>
      ) : format === 'text' ? (
        <TextPayload text={entry.payload} changed={changed} />
      ) : (
        <HexPayload bytes={bytes} changed={changed} perLine={against ? 8 : 16} />
      )}
      <dl className="facts">
        <Fact name="Received">
          <Time at={entry.received} precise />
        </Fact>
        <Fact name="Device’s clock">
          {marked(
            <DeviceTime entry={entry} precise />,
            (of) => `${of.entry.device_time} ${of.entry.device_time_is_unix}`,
          )}
          {!entry.device_time_is_unix && <span className="muted"> (time since it started)</span>}
        </Fact>
        {entry.source && <Fact name="Source">{marked(<Name>{entry.source}</Name>, (of) => of.entry.source)}</Fact>}
        {entry.part && (
          <Fact name="Part">
            {marked(
              `${number(entry.part.number + 1)} of the message from index ${number(entry.part.first_index)}${entry.part.is_last ? ', and the last' : ''}`,
              (of) => JSON.stringify(of.entry.part),
            )}
          </Fact>
        )}
        <Fact name="Severity">{marked(SEVERITIES[entry.severity], (of) => of.entry.severity)}</Fact>
        <Fact name="Kind">
          {marked(capital(entry.kind), (of) => of.entry.kind)}, {count(bytes.length, 'byte')}
        </Fact>
        {against && (
          <Fact name="Signature">
            {marked(
              evidence.x + evidence.s === against.x + against.s ? 'The same in both' : 'Differs',
              (of) => of.x + of.s,
            )}
          </Fact>
        )}
      </dl>
    </div>
  );
}
