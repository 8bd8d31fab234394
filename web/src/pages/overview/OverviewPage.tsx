import { Download } from 'lucide-react';
import { lazy, Suspense, type ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { useOutages } from '../../api/hooks';
import type { Checkpoint, DeviceState, Overview } from '../../api/types';
import { saveFile } from '../../lib/bytes';
import { count, entries, keysOf, number } from '../../lib/format';
import { devicePath } from '../../lib/view';
import { Card, Fact, Page } from '../../ui/layout';
import { Loaded, Loading } from '../../ui/states';
import { Tally } from '../../ui/Tally';
import { Name } from '../../ui/Text';
import { Ago, Time } from '../../ui/Time';
import { DEVICE_STATES, TROUBLED, VERDICTS } from '../../words/labels';

import { FirstDevice } from '../FirstDevice';
import { Attention } from './Attention';
import { Holds } from './Holds';

const HoursChart = lazy(() => import('./HoursChart'));
const ALWAYS_COUNTED: DeviceState[] = ['findings', 'ok'];

export function OverviewPage(): ReactNode {
  const overview = api.useQuery('get', '/api/v1/overview');
  return (
    <Page title="Overview" lead={overview.data && <Headline overview={overview.data} />}>
      <Loaded what="the overview" query={overview}>
        {(data) => (
          <>
            {awaitsFirstEntry(data) && <FirstDevice />}
            {(data.devices > 0 || data.open_findings.ledger_mismatch) && <Fleet overview={data} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function awaitsFirstEntry({ verdicts, device_states, open_findings }: Overview): boolean {
  return Object.values(verdicts).every((count) => count === 0) && !device_states.ok && !open_findings.ledger_mismatch;
}

function Headline({
  overview: { devices, device_states: states, open_findings, now },
}: {
  overview: Overview;
}): ReactNode {
  const outages = useOutages();
  const troubled = TROUBLED.reduce((sum, state) => sum + (states[state] ?? 0), 0);
  const quiet = outages?.length === 0 && !open_findings.ledger_mismatch ? 'No device needs attention.' : '';
  const fleet = troubled
    ? `${number(troubled)} of ${count(devices, 'device')} ${troubled === 1 ? 'needs' : 'need'} attention.`
    : quiet;
  return (
    <>
      <strong>
        {!!open_findings.ledger_mismatch && 'The ledger is damaged, so entries may have been lost. '}
        {!!outages?.length && 'Part of the installation is away, so there may be more than this page shows. '}
        {devices > 0 && fleet}
      </strong>{' '}
      As of <Time at={now} />.
    </>
  );
}

function Fleet({ overview }: { overview: Overview }): ReactNode {
  const tiles = keysOf(DEVICE_STATES).map((state) =>
    // A device can be silent and worse besides. It then counts here too, as on the card below.
    state === 'silent'
      ? { state, count: overview.open_findings.silent ?? 0, to: '/findings?kind=silent' }
      : { state, count: overview.device_states[state] ?? 0, to: `/devices?state=${state}` },
  );
  return (
    <>
      <div className="halves">
        <Card title="Devices" flush>
          <Tally
            items={tiles
              .filter(({ state, count }) => count || ALWAYS_COUNTED.includes(state))
              .map(({ state, ...tile }) => ({ label: DEVICE_STATES[state], ...tile }))}
          />
        </Card>
        <Card title="Entries" flush>
          <Tally
            items={keysOf(VERDICTS).map((verdict) => ({ label: VERDICTS[verdict], count: overview.verdicts[verdict] }))}
          />
        </Card>
      </div>
      <div className="with-side">
        <div className="stack">
          <Attention overview={overview} />
          {overview.hours.length > 0 && (
            <Card title="Entries by verdict" aside={<span className="muted">Last 24 hours, as first decided</span>}>
              <Suspense fallback={<Loading what="the chart" />}>
                <HoursChart hours={overview.hours} />
              </Suspense>
            </Card>
          )}
        </div>
        <div className="stack">
          <Backlog overview={overview} />
          <SilentDevices now={overview.now} />
          <Holds />
          <LatestCheckpoint checkpoint={overview.checkpoint} />
        </div>
      </div>
    </>
  );
}

function Backlog({ overview: { verdicts, oldest_pending, now } }: { overview: Overview }): ReactNode {
  return (
    <Card title="Pending backlog">
      {oldest_pending == null ? (
        <p className="muted">No entry is waiting for a verdict.</p>
      ) : (
        <p>
          <strong>{entries(verdicts.pending)}</strong> not checked yet; the oldest came{' '}
          <Ago at={oldest_pending} now={now} />. If the backlog does not shrink, look at{' '}
          <Link to="/devices?state=pending">the devices</Link> and <Link to="/comcs">the ComCs</Link>.
        </p>
      )}
    </Card>
  );
}

function SilentDevices({ now }: { now: number }): ReactNode {
  const page = api.useQuery('get', '/api/v1/findings', {
    params: { query: { kind: 'silent', explained: false, limit: 5 } },
  });
  const total = page.data?.total ?? 0;
  return (
    <Card title="Silent devices" aside={total > 5 && <Link to="/findings?kind=silent">See all {number(total)}</Link>}>
      <Loaded what="the silent devices" query={page}>
        {({ findings }) =>
          findings.length === 0 ? (
            <p className="muted">No heartbeat is overdue.</p>
          ) : (
            <ul className="pairs">
              {findings.map(({ id, device, device_name, detail }) => (
                <li key={id}>
                  <Link to={devicePath(device ?? '')}>
                    <Name>{device_name ?? ''}</Name>
                  </Link>
                  {detail.kind === 'silent' && (
                    <span className="muted">
                      {detail.last_heard ? (
                        <>
                          last heard <Ago at={detail.last_heard} now={now} />
                        </>
                      ) : (
                        'never heard'
                      )}
                    </span>
                  )}
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}

function LatestCheckpoint({ checkpoint: { origin, size, root, note } }: { checkpoint: Checkpoint }): ReactNode {
  return (
    <Card title="Latest checkpoint">
      <p className="muted">
        The backend’s signed summary of all that has verified. Keep a copy: with it you can prove later that nothing was
        removed.
      </p>
      <dl className="facts">
        <Fact name="Ledger">
          <Name>{origin}</Name>
        </Fact>
        <Fact name="Covers">{count(size, 'record')}</Fact>
        <Fact name="Root">
          <code>{root}</code>
        </Fact>
      </dl>
      <div>
        <button onClick={() => saveFile(`checkpoint-${size}.txt`, new Blob([note]))}>
          <Download aria-hidden /> Save checkpoint
        </button>
      </div>
    </Card>
  );
}
