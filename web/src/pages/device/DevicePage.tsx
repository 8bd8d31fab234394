import { useState, type ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { api } from '../../api/client';
import { useDevice } from '../../api/hooks';
import { useRole } from '../../api/session';
import type { Device, IndexRange } from '../../api/types';
import { count, keysOf, number } from '../../lib/format';
import { createStore } from '../../lib/store';
import { duration } from '../../lib/time';
import { devicePath } from '../../lib/view';
import { Badge } from '../../ui/Badge';

import { Card, Page } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { Tally } from '../../ui/Tally';
import { Name } from '../../ui/Text';
import { Time } from '../../ui/Time';
import { DEVICE_STATES, VERDICTS } from '../../words/labels';
import { SERVICES } from '../../words/orders';
import { FindingList } from '../findings/FindingList';
import { Cautions } from './Cautions';
import { ChangeState } from './ChangeState';
import { Completeness } from './Completeness';
import { Declarations } from './Declarations';
import { DeclareCompromise } from './DeclareCompromise';
import { Log } from './Log';
import { Orders } from './Orders';
import { StripCard } from './StripCard';

const FINDINGS_SHOWN = 3;

export function DevicePage(): ReactNode {
  // A store and not state, so that scrolling the log redraws the strip's shading and nothing else.
  const [inView] = useState(() => createStore<IndexRange | undefined>(undefined));
  const { id = '' } = useParams();
  const found = useDevice(id);
  return (
    <>
      <Loaded what="the device" query={found}>
        {(device) => (
          <Page
            title={device.name}
            trail={[{ name: 'Devices', to: '/devices' }]}
            badges={<Badge label={DEVICE_STATES[device.state]} />}
            lead={<Summary device={device} />}
            actions={<Actions device={device} />}
          >
            <Declarations device={device} />
            <Cautions device={device} />
            <div className="card">
              <Tally
                items={keysOf(VERDICTS).map((verdict) => ({
                  label: VERDICTS[verdict],
                  count: device.verdicts[verdict],
                  to: `?verdict=${verdict}`,
                }))}
              />
            </div>
            {device.open_findings > 0 && <OpenFindings device={device} />}
            <StripCard device={device} inView={inView} />
          </Page>
        )}
      </Loaded>
      <Log device={id} isShown={!!found.data} onView={inView.set} />
      {found.data && <Completeness device={found.data} />}
      {!!found.data?.orders && <Orders device={found.data} />}
    </>
  );
}

function Summary({ device }: { device: Device }): ReactNode {
  return (
    <span className="dotted">
      <span>
        {device.last_heard == null ? (
          'Never heard'
        ) : (
          <>
            Last heard <Time at={device.last_heard} />
          </>
        )}
      </span>
      <span>
        {device.heartbeat_seconds ? `Heartbeat every ${duration(1000 * device.heartbeat_seconds)}` : 'No heartbeat'}
      </span>
      <span>
        {device.scheme.toUpperCase()} ({device.suite}, {count(device.shares, 'share')}),{' '}
        {!device.forward_secure && 'not '}
        forward-secure
      </span>
      {device.service && (
        <span>
          {SERVICES[device.service.state]}
          {device.service.state === 'paused' && (
            <>
              {' '}
              until <Time at={device.service.until} />
            </>
          )}
          {device.service.since != null &&
            device.service.state !== 'in_service' &&
            !device.service.is_ordered &&
            ' (by no officer’s order)'}
        </span>
      )}
      {device.replaces && (
        <span>
          Replaces <Link to={devicePath(device.replaces)}>an earlier device</Link>
        </span>
      )}
      {Object.entries(device.labels).map(([key, value]) => (
        <Link key={key} to={`/devices?labels=${encodeURIComponent(`${key}=${value.replaceAll(',', ',,')}`)}`}>
          <Name>{`${key}=${value}`}</Name>
        </Link>
      ))}
      {device.explained_findings > 0 && (
        <Link to={`/findings?device=${device.id}&state=explained`}>
          {count(device.explained_findings, 'explained finding')}
        </Link>
      )}
      <code>{device.id}</code>
    </span>
  );
}

function Actions({ device }: { device: Device }): ReactNode {
  const isAuditor = useRole('auditor');
  const mayExport = useRole('exporter');
  const isAdmin = useRole('admin');

  if (!mayExport) return null;
  return (
    <>
      {isAdmin && !device.replaced_by && <ChangeState device={device} />}
      {isAuditor && <DeclareCompromise device={device} />}
      <Link className="button primary" to={`/export?device=${device.id}`}>
        Export evidence
      </Link>
    </>
  );
}

function OpenFindings({ device }: { device: Device }): ReactNode {
  const page = api.useQuery('get', '/api/v1/findings', {
    params: { query: { device: device.id, explained: false, limit: FINDINGS_SHOWN } },
  });
  const all = <Link to={`/findings?device=${device.id}`}>See all {number(device.open_findings)}</Link>;
  return (
    <Card title="Open findings" aside={device.open_findings > FINDINGS_SHOWN && all} flush>
      <Loaded what="the findings" query={page}>
        {({ findings }) => <FindingList findings={findings} ofOneDevice />}
      </Loaded>
    </Card>
  );
}
