import { CircleCheck, Hourglass, OctagonX, Unplug } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../api/client';
import type { Agreement, Device } from '../../api/types';
import { count, entries, number } from '../../lib/format';
import { Badge } from '../../ui/Badge';
import { Card, Notice, Table } from '../../ui/layout';
import { Refusal } from '../../ui/states';
import { Name } from '../../ui/Text';
import { Time } from '../../ui/Time';
import type { Label, Tone } from '../../words/labels';

const STANCES: Record<Agreement['witnesses'][number]['stance'], Label> = {
  agrees: { name: 'Agrees', tone: 'good', icon: CircleCheck },
  behind: { name: 'Behind', tone: 'wait', icon: Hourglass },
  differs: { name: 'Differs', tone: 'bad', icon: OctagonX },
  away: { name: 'No answer', tone: 'warn', icon: Unplug },
};

/** It asks only when told to, since the witnesses are other people's servers. */
export function Completeness({ device }: { device: Device }): ReactNode {
  const params = { path: { id: device.id } };
  const { data, error, isFetching, refetch } = api.useQuery(
    'get',
    '/api/v1/devices/{id}/completeness',
    { params },
    { enabled: false, gcTime: 0 },
  );
  const ask = (
    <button disabled={isFetching} onClick={() => void refetch()}>
      {isFetching ? 'Asking…' : 'Ask the witnesses'}
    </button>
  );
  const [tone, answer] = data && !error ? conclude(data) : [];
  return (
    <Card title="Completeness" aside={ask}>
      <p className="muted">
        A log whose end was cut off has no gap. Witnesses follow the ledger on their own, and can tell. This page only
        passes their word on: <code>sealtrail audit</code> checks it.
      </p>
      <Refusal error={error} />
      {tone && (
        <Notice tone={tone} role="status">
          {answer}
        </Notice>
      )}
      {tone && !!data?.witnesses.length && (
        <Table name="Witnesses" columns={['Witness', 'Answer', '#Entries', 'As of']}>
          {data.witnesses.map(({ name, operators_own, stance, entries, as_of }) => (
            <tr key={name}>
              <td className="wrap">
                <Name>{name}</Name> {operators_own && <small className="muted">the operator’s own</small>}
              </td>
              <td>
                <Badge label={STANCES[stance]} />
              </td>
              <td className="number">{entries == null ? '–' : number(entries)}</td>
              <td>{as_of ? <Time at={as_of} /> : '–'}</td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

function conclude({ entries: held, quorum, witnesses }: Agreement): [Tone, string] {
  const agreeing = witnesses.filter(({ stance }) => stance === 'agrees');
  if (held == null)
    return [
      'bad',
      'The ledger may have lost or changed entries of this device, so the backend does not vouch for its log.',
    ];
  if (witnesses.some(({ stance }) => stance === 'differs'))
    return ['bad', 'A witness holds entries that the backend does not. Run an audit now.'];
  if (witnesses.length === 0)
    return ['warn', 'The trust file lists no witness. That nothing was cut off rests on the operator’s word alone.'];
  if (agreeing.length < quorum)
    return [
      'warn',
      `Not confirmed: it takes ${count(quorum, 'witness', 'witnesses')}, and ${number(agreeing.length)} agreed.`,
    ];
  const confirmed = `The witnesses hold the same ${entries(held)} as the backend.`;
  const isOperators = agreeing.every(({ operators_own }) => operators_own);
  return isOperators ? ['plain', `${confirmed} All of them are the operator’s own.`] : ['good', confirmed];
}
