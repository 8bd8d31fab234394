import { keepPreviousData } from '@tanstack/react-query';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { useDevice } from '../../api/hooks';
import { count, keysOf } from '../../lib/format';
import { useView } from '../../lib/view';
import { PAGE_SIZE, Pager, Segments, Select } from '../../ui/controls';
import { Page } from '../../ui/layout';
import { Empty, Loaded } from '../../ui/states';
import { Name } from '../../ui/Text';
import { FINDINGS } from '../../words/labels';
import { FindingList } from './FindingList';

export function FindingsPage(): ReactNode {
  const view = useView();
  const state = view.choice('state', ['resolved', 'all'] as const) ?? ('open' as const);
  const kind = view.choice('kind', keysOf(FINDINGS));
  const seen = view.choice('acknowledged', ['yes', 'no']);
  const device = view.text('device') || undefined;
  const query = {
    state,
    kind,
    device,
    acknowledged: seen && seen === 'yes',
    offset: view.number('offset'),
    limit: PAGE_SIZE,
  };
  const page = api.useQuery('get', '/api/v1/findings', { params: { query } }, { placeholderData: keepPreviousData });
  const filter = (name: string) => (value: string) => view.set({ [name]: value, offset: undefined });
  return (
    <Page title="Findings" lead="Worst first. Open one to see what it proves, and what to do.">
      <div className="card">
        <div className="toolbar">
          <Segments
            label="State"
            value={state}
            options={[
              ['open', 'Open'],
              ['resolved', 'Resolved'],
              ['all', 'All'],
            ]}
            onChange={filter('state')}
          />
          <Select
            label="Kind"
            value={kind ?? ''}
            options={[['', 'Any kind'], ...keysOf(FINDINGS).map((key) => [key, FINDINGS[key].name] as const)]}
            onChange={filter('kind')}
          />
          <Select
            label="Acknowledgement"
            value={seen ?? ''}
            options={[
              ['', 'Acknowledged or not'],
              ['no', 'Not acknowledged'],
              ['yes', 'Acknowledged'],
            ]}
            onChange={filter('acknowledged')}
          />
          {device && <DeviceFilter id={device} onClear={() => filter('device')('')} />}
          <span className="muted push" role="status">
            {page.data && count(page.data.total, 'finding')}
          </span>
        </div>
        <Loaded what="the findings" query={page}>
          {({ findings, total }) => (
            <>
              {findings.length ? (
                <FindingList findings={findings} withTimes />
              ) : (
                <Empty title="No findings here">
                  New ones appear by themselves. You can also{' '}
                  <Link to="/findings?state=all">show all, open or resolved</Link>.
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

function DeviceFilter({ id, onClear }: { id: string; onClear: () => void }): ReactNode {
  const name = useDevice(id).data?.name ?? id.slice(0, 8);
  return (
    <button onClick={onClear} title="Show the findings of all devices">
      Only <Name>{name}</Name> <X aria-hidden />
    </button>
  );
}
