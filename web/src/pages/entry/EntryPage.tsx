import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { api, messageOf, statusOf } from '../../api/client';
import { useDevice } from '../../api/hooks';
import type { Device, Evidence } from '../../api/types';
import { number } from '../../lib/format';
import { parseIndex } from '../../lib/indexes';
import { devicePath, useView } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { Select } from '../../ui/controls';
import { Card, Notice, Page } from '../../ui/layout';
import { Empty, Loaded } from '../../ui/states';
import { VERDICTS } from '../../words/labels';
import { FindingList } from '../findings/FindingList';
import { NoSuchPage } from '../NoSuchPage';
import { Chain } from './Chain';
import { Content } from './Content';
import { Fields } from './Fields';
import { WholeMessage } from './WholeMessage';

export function EntryPage(): ReactNode {
  const { id = '', index: typed = '' } = useParams();
  const index = parseIndex(typed);
  const found = useDevice(id);
  if (index === undefined) return <NoSuchPage />;
  return (
    <Loaded what="the device" query={found}>
      {(device) => <AtIndex device={device} index={index} />}
    </Loaded>
  );
}

function AtIndex({ device, index }: { device: Device; index: number }): ReactNode {
  const view = useView();
  const found = api.useQuery('get', '/api/v1/devices/{id}/entries/{index}', {
    params: { path: { id: device.id, index } },
  });
  const isAbsent = statusOf(found.error) === 404;
  // What was shown before an erasure must not stay on the page.
  const isGone = statusOf(found.error) === 410;
  const copies = isAbsent || isGone ? [] : (found.data?.copies ?? []);
  const asked = copies.find(({ entry }) => entry.copy === view.text('copy'));
  const chosen = asked ?? copies.find(({ entry }) => entry.verdict === 'tampered') ?? copies[0];
  const actions = (
    <>
      {chosen && copies.length > 1 && (
        <CopyPicker copies={copies} chosen={chosen} total={found.data?.total_copies ?? 0} />
      )}
      <Link className="button" to={devicePath(device.id, index)}>
        Show in the log
      </Link>
    </>
  );
  return (
    <Page
      title={`Entry ${number(index)}`}
      trail={[
        { name: 'Devices', to: '/devices' },
        { name: device.name, to: devicePath(device.id) },
      ]}
      badges={chosen && <Badge label={VERDICTS[chosen.entry.verdict]} />}
      lead={chosen && VERDICTS[chosen.entry.verdict].meaning}
      actions={actions}
    >
      {chosen && !asked && view.text('copy') && (
        <Notice tone="warn">
          The copy that this link names is not among those shown. This is another entry at the same index.
        </Notice>
      )}
      <FindingsHere device={device} index={index} />
      {isGone ? (
        <Empty title="This entry is gone">{messageOf(found.error)}</Empty>
      ) : isAbsent ? (
        <Empty title="No entry stands at this index">
          Choose “Show in the log” to see whether it is missing, was never used, or is yet to come.
        </Empty>
      ) : (
        <Loaded what="the entry" query={found}>
          {({ checkpoint }) =>
            chosen && (
              <>
                <Content chosen={chosen} other={counterpart(copies, chosen)} />
                <Fields reading={chosen.entry} />
                {chosen.entry.part && chosen.entry.verdict !== 'tampered' && (
                  <WholeMessage device={device.id} firstIndex={chosen.entry.part.first_index} />
                )}
                <Chain device={device} evidence={chosen} checkpoint={checkpoint} />
              </>
            )
          }
        </Loaded>
      )}
    </Page>
  );
}

/** What to set beside an entry. Those that verified come first, so that is the genuine one where there is one. */
function counterpart(copies: Evidence[], chosen: Evidence): Evidence | undefined {
  return copies.find((copy) => copy !== chosen);
}

function CopyPicker({ copies, chosen, total }: { copies: Evidence[]; chosen: Evidence; total: number }): ReactNode {
  const view = useView();
  return (
    <Select
      label="Copy at this index"
      value={chosen.entry.copy}
      options={copies.map(({ entry }, at) => [
        entry.copy,
        `Copy ${at + 1} of ${number(total)}: ${VERDICTS[entry.verdict].name}`,
      ])}
      onChange={(copy) => view.set({ copy })}
    />
  );
}

function FindingsHere({ device, index }: { device: Device; index: number }): ReactNode {
  const { data } = api.useQuery('get', '/api/v1/findings', {
    params: { query: { device: device.id, from_index: index, to_index: index } },
  });
  const findings = data?.findings.filter(({ kind }) => kind !== 'silent');
  if (!findings?.length) return null;
  return (
    <Card title="Open findings at this index" flush>
      <FindingList findings={findings} ofOneDevice />
    </Card>
  );
}
