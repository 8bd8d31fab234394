import { CircleCheck, Hourglass, OctagonX } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api, POLL } from '../../api/client';
import type { Export, ExportRequest } from '../../api/types';
import { capital, count, entries, indexes, number } from '../../lib/format';
import { devicePath, useView } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { OlderPager, PAGE_SIZE } from '../../ui/pagers';
import { Card, Table } from '../../ui/layout';
import { Empty, Loaded } from '../../ui/states';
import { Name, Text } from '../../ui/Text';
import { Time } from '../../ui/Time';
import { Disclosures } from './Disclosures';
import { Download } from './Download';

const BUILD_POLL = 1000;

export function PastExports(): ReactNode {
  const page = api.useQuery(
    'get',
    '/api/v1/exports',
    {
      params: { query: { before: useView().number('before'), limit: PAGE_SIZE } },
    },
    {
      refetchInterval: ({ state }) =>
        state.data?.exports.some((made) => !made.sha256 && !made.error) ? BUILD_POLL : POLL,
    },
  );
  return (
    <Card
      title="Past exports"

      flush
    >
      <Loaded what="the past exports" query={page}>
        {({ exports, next }) => (
          <>
            {exports.length === 0 ? (
              <Empty title="No exports yet">Each bundle that an auditor makes is recorded here.</Empty>
            ) : (
              <Table name="Past exports" columns={['Started', 'Device', 'Asked for', 'Holds', 'Result']}>
                {exports.map((made) => (
                  <PastExport key={made.id} made={made} />
                ))}
              </Table>
            )}
            <OlderPager name="before" next={next} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function PastExport({ made }: { made: Export }): ReactNode {
  return (
    <tr>
      <td>
        <Time at={made.started} />
        <small className="below wrap">
          export {made.id}, by <Name>{made.actor}</Name>
        </small>
      </td>
      <td className="wrap">
        <Link to={devicePath(made.device)}>
          <Name>{made.device_name}</Name>
        </Link>
        {(made.devices ?? 1) > 1 && <small className="below">and {count((made.devices ?? 1) - 1, 'other')}</small>}
      </td>
      <td className="wrap">
        <Range request={made.request} />
      </td>
      <td className="wrap">
        {made.disclosures ? (
          <Disclosures disclosures={made.disclosures} devices={made.devices} />
        ) : made.error ? (
          'Nothing'
        ) : (
          entries(made.entries)
        )}
      </td>
      <td className="wrap result">
        {made.sha256 ? (
          <Badge label={{ name: 'Built', tone: 'good', icon: CircleCheck }} quiet />
        ) : (
          <Badge
            label={
              made.error
                ? { name: 'No bundle', tone: 'bad', icon: OctagonX }
                : { name: 'Building', tone: 'wait', icon: Hourglass }
            }
            quiet
          />
        )}
        <small className="below">
          {made.sha256 ? (
            <>
              The zip file’s SHA-256: <code>{made.sha256}</code>
            </>
          ) : (
            <Text>{made.error ?? ''}</Text>
          )}
        </small>
        {made.sha256 && <Download made={made} />}
      </td>
    </tr>
  );
}

function Range({
  request: { first_index: first, last_index: last, since, until, withhold },
}: {
  request: ExportRequest;
}): ReactNode {
  const open = first != null ? `From index ${number(first)}` : since || until ? 'By arrival time' : 'The whole log';
  const bound = (word: string, time?: string | null): ReactNode =>
    time && (
      <small className="below">
        {word} {Date.parse(time) ? <Time at={Date.parse(time)} /> : <Text>{time}</Text>}
      </small>
    );
  return (
    <>
      {last == null ? open : capital(indexes(first ?? 0, last))}
      {bound('from', since)}
      {bound('before', until)}
      {!!withhold?.length && (
        <small className="below">
          withholding {withhold.map((range) => indexes(range.first, range.last)).join('; ')}
        </small>
      )}
    </>
  );
}
