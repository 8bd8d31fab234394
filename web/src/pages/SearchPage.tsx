import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { readPage } from '../api/entries';
import type { Entry } from '../api/types';
import { filtersOf, isByDeviceClock, labelsOf } from '../lib/filters';
import { count, number } from '../lib/format';
import { devicePath, entryPath, useView } from '../lib/view';
import { Badge } from '../ui/Badge';
import { EntryFilters, FieldFilter, LabelFilter, TimeFilter } from '../ui/filters';
import { Notice, Page, Table } from '../ui/layout';
import { OlderPager } from '../ui/pagers';
import { Empty, Loaded } from '../ui/states';
import { Name } from '../ui/Text';
import { DeviceTime, Time, useZoneLabel } from '../ui/Time';
import { SEVERITIES, VERDICTS } from '../words/labels';
import { Message } from './entry/Message';

const PAGE = 100;
/** A search costs more than a list, and verdicts can still change under it. */
const POLL = 10_000;

export function SearchPage(): ReactNode {
  const view = useView();
  const isByDevice = isByDeviceClock(view);
  const query = {
    ...filtersOf(view),
    labels: labelsOf(view),
    sort: isByDevice ? 'device_time' : 'received',
    order: 'desc',
    cursor: view.text('cursor') || undefined,
    limit: PAGE,
  } as const;
  const page = useQuery({
    queryKey: ['search', query],
    queryFn: ({ signal }) => readPage(query, signal),
    refetchInterval: POLL,
  });
  const clock = `${isByDevice ? 'Device’s clock' : 'Received'} (${useZoneLabel()})`;
  return (
    <Page
      title="Search"
      lead="One timeline over many devices, newest first. It lists what is there: only a device’s own log shows what is missing."
    >
      <div className="card timeline">
        <div className="toolbar">
          <EntryFilters label="Search the entries" />
          <LabelFilter />
        </div>
        <FieldFilter />
        <TimeFilter />
        <Loaded what="the entries" query={page}>
          {({ entries, next, unreadable }) => (
            <>
              {unreadable > 0 && (
                <Notice tone="bad" role="alert">
                  {count(unreadable, 'stored stretch', 'stored stretches')} could not be read, so this may leave entries
                  out. See the <Link to="/findings">findings</Link>.
                </Notice>
              )}
              {entries.length ? (
                <Table name="Timeline" columns={[clock, 'Device', '#Index', 'Verdict', 'Severity', 'Message']}>
                  {entries.map((entry) => (
                    <Row
                      key={`${entry.device}-${entry.index}-${entry.copy}`}
                      entry={entry}
                      isByDevice={isByDevice}
                      search={query.text}
                    />
                  ))}
                </Table>
              ) : (
                <Empty title="No entry matches">Try other words, labels or times.</Empty>
              )}
              <OlderPager name="cursor" next={next} />
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}

function Row({ entry, isByDevice, search }: { entry: Entry; isByDevice: boolean; search?: string | null }): ReactNode {
  return (
    <tr>
      <td className="muted">
        {isByDevice ? <DeviceTime entry={entry} precise bare /> : <Time at={entry.received} precise bare />}
      </td>
      <td className="wrap">
        <Link to={devicePath(entry.device, entry.index)}>
          <Name>{entry.device_name}</Name>
        </Link>
      </td>
      <td className="number">
        <Link to={entryPath(entry.device, entry.index, entry.copy)}>{number(entry.index)}</Link>
      </td>
      <td>
        <Badge label={VERDICTS[entry.verdict]} quiet={entry.verdict === 'verified'} />
      </td>
      <td className={entry.severity <= 4 ? 'strong' : 'muted'}>{SEVERITIES[entry.severity]}</td>
      <td className="wrap">
        <Message entry={entry} search={search ?? undefined} />
      </td>
    </tr>
  );
}
