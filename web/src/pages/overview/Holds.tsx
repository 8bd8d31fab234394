import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { count } from '../../lib/format';
import { devicePath } from '../../lib/view';
import { Card } from '../../ui/layout';
import { Refusal } from '../../ui/states';
import { Name } from '../../ui/Text';
import { isHold } from '../../words/orders';

const SHOWN = 5;

export function Holds(): ReactNode {
  const { data = [], error } = api.useQuery('get', '/api/v1/holds', {}, { refetchInterval: 60_000 });
  const held = data.flatMap(({ orders, ...device }) =>
    orders
      .filter(isHold)
      .slice(0, 1)
      .map((hold) => ({ ...device, hold })),
  );
  if (held.length === 0 && !error) return null;
  return (
    <Card title="Legal holds" aside={<span className="muted">{count(held.length, 'device')}</span>}>
      <Refusal error={error} />
      <ul>
        {held.slice(0, SHOWN).map(({ device, device_name, hold }) => (
          <li key={device} className="wrap">
            <Link to={devicePath(device)}>
              <Name>{device_name}</Name>
            </Link>{' '}
            <span className="muted">
              <Name>{hold.reason}</Name>
            </span>
          </li>
        ))}
      </ul>
      {held.length > SHOWN && (
        <p className="muted">
          <code>sealtrail hold list</code> shows them all.
        </p>
      )}
    </Card>
  );
}
