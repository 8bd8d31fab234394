import { keepPreviousData } from '@tanstack/react-query';
import { ArrowDown, ArrowUp } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../api/client';
import type { Device, DeviceSort } from '../api/types';
import { labelsOf } from '../lib/filters';
import { count, keysOf, number } from '../lib/format';
import { devicePath, useView } from '../lib/view';
import { Badge } from '../ui/Badge';
import { SearchBox, Select } from '../ui/controls';
import { PAGE_SIZE, Pager } from '../ui/pagers';
import { DeviceName } from '../ui/DeviceName';
import { LabelFilter } from '../ui/filters';
import { Page } from '../ui/layout';
import { Empty, Loaded } from '../ui/states';
import { Name } from '../ui/Text';
import { Ago } from '../ui/Time';
import { DEVICE_STATES } from '../words/labels';
import { FirstDevice } from './FirstDevice';

const SORTS: DeviceSort[] = ['name', 'state', 'scheme', 'last_heard', 'entries'];

export function DevicesPage(): ReactNode {
  const view = useView();
  const search = view.text('search');
  const state = view.choice('state', keysOf(DEVICE_STATES));
  const offset = view.number('offset');
  const order = { sort: view.choice('sort', SORTS) ?? 'state', descending: view.text('order') === 'desc' };
  const query = {
    search: search.trim() || undefined,
    labels: labelsOf(view),
    state,
    offset,
    limit: PAGE_SIZE,
    ...order,
  };
  const page = api.useQuery('get', '/api/v1/devices', { params: { query } }, { placeholderData: keepPreviousData });
  const isWholeFleet =
    !page.isPlaceholderData && !search && !query.labels && !state && !offset && (page.data?.total ?? 0) <= PAGE_SIZE;
  const awaitsFirstEntry =
    isWholeFleet &&
    page.data?.devices.every(
      (device) => device.last_heard == null && !device.verdicts.pending && !device.verdicts.tampered,
    );
  return (
    <Page title="Devices">
      {awaitsFirstEntry && <FirstDevice />}
      <div className="card" hidden={isWholeFleet && page.data?.total === 0}>
        <div className="toolbar">
          <SearchBox
            label="Search by name or id"
            value={search}
            onChange={(text) => view.set({ search: text, offset: undefined }, { replace: true })}
          />
          <LabelFilter />
          <Select
            label="State"
            value={state ?? ''}
            options={[
              ['', 'Any state'],
              ...keysOf(DEVICE_STATES).map((key) => [key, DEVICE_STATES[key].name] as const),
            ]}
            onChange={(chosen) => view.set({ state: chosen, offset: undefined })}
          />
          <span className="muted push" role="status">
            {page.data && count(page.data.total, 'device')}
          </span>
        </div>
        <Loaded what="the devices" query={page}>
          {({ devices, total, now }) => (
            <>
              {devices.length ? (
                <DeviceTable devices={devices} now={now} order={order} />
              ) : (
                <Empty title="No device matches">
                  Try a shorter part of the name, or <Link to="/devices">show all devices</Link>.
                </Empty>
              )}
              <Pager total={total} />
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}

interface Order {
  sort: DeviceSort;
  descending: boolean;
}

function DeviceTable({ devices, now, order }: { devices: Device[]; now: number; order: Order }): ReactNode {
  return (
    <table aria-label="Devices" className="devices">
      <thead>
        <tr>
          <SortHeading name="Name" by="name" order={order} />
          <SortHeading name="State" by="state" order={order} />
          <SortHeading name="Last contact" by="last_heard" order={order} />
          <SortHeading name="Scheme" by="scheme" order={order} />
          <th className="number">Findings</th>
          <SortHeading name="Verified" by="entries" order={order} />
        </tr>
      </thead>
      <tbody>
        {devices.map((device) => (
          <tr key={device.id}>
            <td className="wrap">
              <Link to={devicePath(device.id)} className="strong">
                <DeviceName device={device} />
              </Link>{' '}
              <small className="muted wide-only">
                <Name>
                  {Object.entries(device.labels)
                    .map(([key, value]) => `${key}=${value}`)
                    .join(', ')}
                </Name>
              </small>
              {device.near_index_limit && <small className="warn toned"> Replace soon</small>}
            </td>
            <td>
              <Badge label={DEVICE_STATES[device.state]} />
            </td>
            <td>
              {device.last_heard == null ? (
                <span className="muted">Never</span>
              ) : (
                <Ago at={device.last_heard} now={now} />
              )}
            </td>
            <td>
              {device.scheme.toUpperCase()}{' '}
              {!device.forward_secure && <small className="warn toned">not forward-secure</small>}
            </td>
            <td className="number">
              {device.open_findings ? (
                <Link to={`/findings?device=${device.id}`}>
                  {device.state === 'ok'
                    ? count(device.open_findings, 'notice')
                    : `${number(device.open_findings)} open`}
                </Link>
              ) : (
                <span className="muted">None</span>
              )}
            </td>
            <td className="number">{number(device.verdicts.verified)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function SortHeading({ name, by, order }: { name: string; by: DeviceSort; order: Order }): ReactNode {
  const view = useView();
  const isSorted = order.sort === by;
  const [Arrow, direction] = order.descending
    ? ([ArrowDown, 'descending'] as const)
    : ([ArrowUp, 'ascending'] as const);
  const sort = (): void =>
    view.set({ sort: by, order: isSorted && !order.descending ? 'desc' : '', offset: undefined });
  return (
    <th aria-sort={isSorted ? direction : undefined} className={by === 'entries' ? 'number' : undefined}>
      <button onClick={sort}>
        {name} {isSorted && <Arrow aria-hidden />}
      </button>
    </th>
  );
}
