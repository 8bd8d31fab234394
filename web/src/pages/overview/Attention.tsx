import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import type { Device, Overview } from '../../api/types';
import { count, keysOf, number } from '../../lib/format';
import { devicePath } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { DeviceName } from '../../ui/DeviceName';
import { Card } from '../../ui/layout';
import { Empty, Loaded } from '../../ui/states';
import { DEVICE_STATES, FINDINGS, TROUBLED } from '../../words/labels';
import { FindingList } from '../findings/FindingList';

const SHOWN = 12;

/** One row for each device, so that a noisy one hides no other. */
export function Attention({ overview }: { overview: Overview }): ReactNode {
  const page = api.useQuery('get', '/api/v1/devices', { params: { query: { sort: 'state', limit: SHOWN } } });
  const troubled = TROUBLED.reduce((sum, state) => sum + (overview.device_states[state] ?? 0), 0);
  const hasMismatch = !!overview.open_findings.ledger_mismatch;
  const aside = (
    <>
      {troubled > SHOWN && <Link to="/devices">All {count(troubled, 'device')}</Link>}
      {overview.unhandled_findings > 0 && (
        <Link to="/findings?acknowledged=no">{count(overview.unhandled_findings, 'unhandled finding')}</Link>
      )}
    </>
  );
  return (
    <Card title="Needs attention, worst first" aside={aside} flush>
      {hasMismatch && <Mismatches />}
      <Loaded what="the devices" query={page}>
        {({ devices }) => {
          const rows = devices.filter(({ state }) => TROUBLED.includes(state));
          if (rows.length === 0 && !hasMismatch) {
            return (
              <Empty title="No device has a finding to see to">
                Any that were closed as innocent are under{' '}
                <Link to="/findings?state=explained">explained findings</Link>. Save a checkpoint to pin the present
                state down.
              </Empty>
            );
          }
          return (
            <ul className="attention">
              {rows.map((device) => (
                <Row key={device.id} device={device} />
              ))}
            </ul>
          );
        }}
      </Loaded>
    </Card>
  );
}

function Mismatches(): ReactNode {
  const query = { kind: 'ledger_mismatch', explained: false, limit: 3 } as const;
  const { data } = api.useQuery('get', '/api/v1/findings', { params: { query } });
  return data && <FindingList findings={data.findings} />;
}

function Row({ device }: { device: Device }): ReactNode {
  const kinds = keysOf(FINDINGS).filter((kind) => device.open_by_kind[kind]);
  const isToldByKinds = kinds.length > 0 && (device.state === 'findings' || device.state === 'silent');
  return (
    <li>
      <Link className="strong" to={devicePath(device.id)}>
        <DeviceName device={device} />
      </Link>
      <span className="row">
        {!isToldByKinds && <Badge label={DEVICE_STATES[device.state]} />}
        {kinds.map((kind) => {
          const open = device.open_by_kind[kind] ?? 0;
          const name = FINDINGS[kind].name + (open > 1 ? ` × ${number(open)}` : '');
          return (
            <Link key={kind} to={`/findings?device=${device.id}&kind=${kind}`}>
              <Badge label={{ ...FINDINGS[kind], name }} />
            </Link>
          );
        })}
      </span>
    </li>
  );
}
