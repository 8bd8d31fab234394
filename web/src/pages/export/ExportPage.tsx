import { keepPreviousData } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { useDevice } from '../../api/hooks';
import { useRole } from '../../api/session';
import { number } from '../../lib/format';
import { useView } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { SearchBox } from '../../ui/controls';
import { DeviceName } from '../../ui/DeviceName';
import { Card, Notice, Page } from '../../ui/layout';
import { Loaded } from '../../ui/states';

import { DEVICE_STATES } from '../../words/labels';
import { ExportForm } from './ExportForm';
import { Job } from './Job';
import { PastExports } from './PastExports';

export function ExportPage(): ReactNode {
  const view = useView();
  const id = view.text('device');
  const job = view.number('job');
  const mayExport = useRole('exporter');
  return (
    <Page
      title="Export"
      lead="A bundle is one file with a device’s entries and the proof for each. Anyone can check it offline, without trusting this backend."
    >
      {!mayExport ? (
        <Notice tone="plain">Making a bundle needs an exporter’s or an auditor’s token. Ask an admin for one.</Notice>
      ) : id ? (
        <Chosen key={id} id={id} />
      ) : (
        <DevicePicker />
      )}
      {job !== undefined && <Job key={job} id={job} />}
      <PastExports />
    </Page>
  );
}

function Chosen({ id }: { id: string }): ReactNode {
  return (
    <Loaded what="the device" query={useDevice(id)}>
      {(device) => <ExportForm device={device} />}
    </Loaded>
  );
}

function DevicePicker(): ReactNode {
  const view = useView();
  const search = view.text('search');
  const query = { search: search.trim() || undefined, sort: 'state', limit: 12 } as const;
  const page = api.useQuery('get', '/api/v1/devices', { params: { query } }, { placeholderData: keepPreviousData });
  return (
    <Card
      title="Choose a device"
      aside={
        <SearchBox
          label="Search by name or id"
          value={search}
          onChange={(text) => view.set({ search: text }, { replace: true })}
        />
      }
    >
      <Loaded what="the devices" query={page}>
        {({ devices, total }) => (
          <>
            <ul className="picker">
              {devices.map((device) => (
                <li key={device.id}>
                  <Link to={`?device=${device.id}`}>
                    <DeviceName device={device} />
                    <Badge label={DEVICE_STATES[device.state]} quiet />
                  </Link>
                </li>
              ))}
            </ul>
            {total === 0 && (
              <p className="muted">
                {search
                  ? 'No device matches. Try a shorter part of its name.'
                  : 'Add a device first; the overview shows how.'}
              </p>
            )}
            {total > devices.length && (
              <p className="muted">Search to find the other {number(total - devices.length)}.</p>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
