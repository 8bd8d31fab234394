import { Check, ChevronDown, ChevronUp } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useNavigate, useParams } from 'react-router';
import { api } from '../../api/client';
import { useComcNames } from '../../api/hooks';
import { useRole } from '../../api/session';
import type { Finding, FindingKind } from '../../api/types';
import { capital, indexes } from '../../lib/format';
import { useKeys } from '../../lib/keys';
import { useStore } from '../../lib/store';
import { devicePath, entryPath } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { IconButton } from '../../ui/controls';
import { Card, Fact, Notice, Page } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { Name, Text } from '../../ui/Text';
import { Time } from '../../ui/Time';
import { explain } from '../../words/findings';
import { FINDINGS } from '../../words/labels';
import { NoSuchPage } from '../NoSuchPage';
import { History } from './History';
import { lastList } from './triage';

/** The kinds whose first index is sure to hold an entry. */
const WITH_ENTRY: FindingKind[] = ['tampered', 'fork', 'false_commitment', 'lost_input'];

/** A finding about the ledger has no index of its own. */
function hasPlace(finding: Finding): boolean {
  return finding.kind !== 'ledger_mismatch';
}

export function FindingPage(): ReactNode {
  const { id = '' } = useParams();
  return /^\d{1,15}$/.test(id) ? <OneFinding id={Number(id)} /> : <NoSuchPage />;
}

function OneFinding({ id }: { id: number }): ReactNode {
  const found = api.useQuery('get', '/api/v1/findings/{id}', { params: { path: { id } } });
  return (
    <Loaded what="the finding" query={found}>
      {({ finding, history }) => (
        <Page
          title={`Finding ${finding.id}`}
          trail={[{ name: 'Findings', to: '/findings' }]}
          badges={<Badge label={FINDINGS[finding.kind]} />}
          actions={
            <>
              <Neighbours id={id} />
              {finding.device && hasPlace(finding) && <Actions finding={finding} device={finding.device} />}
            </>
          }
        >
          {finding.resolved != null && (
            <Notice tone="plain" icon={Check}>
              <strong>Resolved</strong> at <Time at={finding.resolved} />. {finding.why} What follows was true while it
              was open.
            </Notice>
          )}
          {finding.explanation && (
            <Notice tone="plain" icon={Check}>
              <strong>Explained</strong> by <Name>{finding.explanation.person}</Name> at{' '}
              <Time at={finding.explanation.time} />: <Name>{finding.explanation.reason}</Name>
              <p>
                {finding.explanation.order ? (
                  'An officer has signed that, so it no longer fails an audit.'
                ) : (
                  <>
                    It still fails audits, until an officer signs that with <code>sealtrail findings sign</code>.
                  </>
                )}
              </p>
            </Notice>
          )}
          <div className="with-side">
            <div className="stack">
              <Explained finding={finding} />
              <History finding={finding} history={history} />
            </div>
            <Details finding={finding} />
          </div>
        </Page>
      )}
    </Loaded>
  );
}

/** Steps through the list from which the finding was opened. Back then leads to that list, and not through each step. */
function Neighbours({ id }: { id: number }): ReactNode {
  const ids = useStore(lastList);
  const navigate = useNavigate();
  const at = ids.indexOf(id);
  const step = (to?: number): (() => void) | undefined =>
    at >= 0 && to ? () => void navigate(`/findings/${to}`, { replace: true }) : undefined;
  const [previous, next] = [step(ids[at - 1]), step(ids[at + 1])];
  useKeys({ k: previous, j: next });
  if (at < 0) return null;
  return (
    <>
      <IconButton label="Previous finding (k)" disabled={!previous} onClick={previous}>
        <ChevronUp aria-hidden />
      </IconButton>
      <IconButton label="Next finding (j)" disabled={!next} onClick={next}>
        <ChevronDown aria-hidden />
      </IconButton>
    </>
  );
}

function Actions({ finding, device }: { finding: Finding; device: string }): ReactNode {
  const { kind, first_index: first, last_index: last } = finding;
  const hasEntry = WITH_ENTRY.includes(kind);
  return (
    <>
      {useRole('exporter') && (
        <Link className="button" to={`/export?device=${device}&first=${Math.max(0, first - 100)}&last=${last + 100}`}>
          Export this part
        </Link>
      )}
      <Link className={hasEntry ? 'button' : 'button primary'} to={devicePath(device, first)}>
        Show in the log
      </Link>
      {hasEntry && (
        <Link className="button primary" to={entryPath(device, first)}>
          Open the {first === last ? 'entry' : 'first entry'}
        </Link>
      )}
    </>
  );
}

function Explained({ finding }: { finding: Finding }): ReactNode {
  const { happened, proves, doesNotProve, next } = explain(finding, useComcNames());
  return (
    <div className="card explained">
      <section>
        <h2>What happened</h2>
        <p className="large">
          <Text>{happened}</Text>
        </p>
      </section>
      <div className="halves">
        <section>
          <h2>What it proves</h2>
          <p>
            <Text>{proves}</Text>
          </p>
        </section>
        <section>
          <h2>What it does not prove</h2>
          <p>{doesNotProve}</p>
        </section>
      </div>
      <section>
        <h2>What to do next</h2>
        <ol className="steps">
          {next.map((step) => (
            <li key={step}>
              <Text>{step}</Text>
            </li>
          ))}
        </ol>
      </section>
    </div>
  );
}

function Details({ finding }: { finding: Finding }): ReactNode {
  const { detail, device, acknowledged_by } = finding;
  return (
    <Card title="Details">
      <dl className="facts">
        <Fact name="Device">
          {device ? (
            <Link to={devicePath(device)}>
              <Name>{finding.device_name ?? device}</Name>
            </Link>
          ) : (
            'None: it concerns the whole ledger'
          )}
        </Fact>
        {hasPlace(finding) && <Fact name="Place">{capital(indexes(finding.first_index, finding.last_index))}</Fact>}
        {finding.first_extent && (
          <Fact name="At first">{capital(indexes(finding.first_extent[0] ?? 0, finding.first_extent[1] ?? 0))}</Fact>
        )}
        {finding.split_from != null && (
          <Fact name="Split from">
            <Link to={`/findings/${finding.split_from}`}>Finding {finding.split_from}</Link>
          </Fact>
        )}
        {detail.kind === 'false_commitment' && (
          <Fact name="ComC">
            <Link to="/comcs">Share {detail.share}</Link>, <code title={detail.comc}>{detail.comc.slice(0, 8)}</code>
          </Fact>
        )}
        {detail.kind === 'silent' && detail.last_heard > 0 && (
          <Fact name="Last heard">
            <Time at={detail.last_heard} />
          </Fact>
        )}
        <Fact name="Opened">
          <Time at={finding.opened} />
        </Fact>
        <Fact name="State">
          {finding.resolved != null ? 'Resolved' : finding.explanation ? 'Explained' : 'Open'}
          {acknowledged_by != null && (
            <>
              , acknowledged by <Name>{acknowledged_by}</Name>
            </>
          )}
        </Fact>
      </dl>
    </Card>
  );
}
