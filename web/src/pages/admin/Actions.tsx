import { keepPreviousData } from '@tanstack/react-query';
import { Ban, OctagonX } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../api/client';
import { capital, number } from '../../lib/format';
import { useView } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { SearchBox, Select } from '../../ui/controls';
import { Card, Table } from '../../ui/layout';
import { OlderPager, PAGE_SIZE } from '../../ui/pagers';
import { Empty, Loaded } from '../../ui/states';
import { Name, Text } from '../../ui/Text';
import { Time } from '../../ui/Time';

const REFUSALS = ['export refused', 'refused request', 'failed sign-in'];
const OFTEN_SOUGHT = [
  'export',
  'fetch export',
  'read entries',
  'search',
  'declare compromise',
  'create token',
  ...REFUSALS,
];

export function Actions(): ReactNode {
  const view = useView();
  const [actor, action, text] = ['actor', 'action', 'text'].map((name) => view.text(name).trim() || undefined);
  const query = { actor, action, text, before: view.number('actions'), limit: PAGE_SIZE };
  const page = api.useQuery('get', '/api/v1/actions', { params: { query } }, { placeholderData: keepPreviousData });
  const filter = (name: string) => (value: string) =>
    view.set({ [name]: value, actions: undefined }, { replace: true });
  return (
    <Card title="Who did what" flush>
      <div className="toolbar">
        <SearchBox label="Who, by their whole name" value={view.text('actor')} onChange={filter('actor')} />
        <Select
          label="Action"
          value={action ?? ''}
          options={[['', 'Any action'], ...OFTEN_SOUGHT.map((name) => [name, capital(name)] as const)]}
          onChange={filter('action')}
        />
        <SearchBox label="Search the details" value={view.text('text')} onChange={filter('text')} />
      </div>
      <Loaded what="the record of actions" query={page}>
        {({ actions, next }) => (
          <>
            {actions.length === 0 ? (
              <Empty title="Nothing matches">
                Every change, export and refusal is listed here, with sums of reads and searches.
              </Empty>
            ) : (
              <Table name="Actions" columns={['When', 'Who', 'Action', 'Detail']}>
                {actions.map(({ id, time, actor, token, action, detail, count, altered }) => (
                  <tr key={id}>
                    <td>
                      <Time at={time} />
                    </td>
                    <td className="wrap who">
                      <Name>{actor}</Name> {token > 0 && <small className="muted time">token {token}</small>}
                    </td>
                    <td>
                      {REFUSALS.includes(action) ? (
                        <Badge label={{ name: capital(action), tone: 'warn', icon: Ban }} />
                      ) : (
                        <Text>{capital(action)}</Text>
                      )}
                      {count > 1 && ` × ${number(count)}`}
                    </td>
                    <td className="wrap muted">
                      {altered && <Badge label={{ name: 'Changed in the database', tone: 'bad', icon: OctagonX }} />}{' '}
                      <Text>{detail}</Text>
                    </td>
                  </tr>
                ))}
              </Table>
            )}
            <OlderPager name="actions" next={next} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
