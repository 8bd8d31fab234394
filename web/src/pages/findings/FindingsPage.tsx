import { keepPreviousData } from '@tanstack/react-query';
import { X } from 'lucide-react';
import { useEffect, useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { useRole } from '../../api/session';
import type { Finding, FindingQuery } from '../../api/types';
import { labelsOf } from '../../lib/filters';
import { count, keysOf } from '../../lib/format';
import { useKeys } from '../../lib/keys';
import { useView, type View } from '../../lib/view';
import { Segments, Select } from '../../ui/controls';
import { LabelFilter } from '../../ui/filters';
import { Page } from '../../ui/layout';
import { PAGE_SIZE, Pager } from '../../ui/pagers';
import { Empty, Loaded } from '../../ui/states';
import { Time } from '../../ui/Time';
import { FINDINGS } from '../../words/labels';
import { DeviceFilter } from './DeviceFilter';
import { FindingList } from './FindingList';
import { Groups } from './Groups';
import { lastList } from './triage';
import { TriageBar } from './TriageBar';

const STATES = {
  open: { state: 'open', explained: false },
  explained: { state: 'open', explained: true },
  resolved: { state: 'resolved' },
  all: { state: 'all' },
} satisfies Record<string, FindingQuery>;

function stateOf(view: View): keyof typeof STATES {
  return view.choice('state', keysOf(STATES)) ?? 'open';
}

function queryOf(view: View): FindingQuery {
  const seen = view.choice('acknowledged', ['yes', 'no']);
  return {
    ...STATES[stateOf(view)],
    kind: view.choice('kind', keysOf(FINDINGS)),
    device: view.text('device') || undefined,
    labels: labelsOf(view),
    acknowledged: seen && seen === 'yes',
    opened_from: view.time('since'),
    opened_to: view.time('until'),
  };
}

export function FindingsPage(): ReactNode {
  const view = useView();
  const query = queryOf(view);
  const paged = { ...query, offset: view.number('offset'), limit: PAGE_SIZE };
  const page = api.useQuery(
    'get',
    '/api/v1/findings',
    { params: { query: paged } },
    { placeholderData: keepPreviousData },
  );
  const isOpen = stateOf(view) === 'open';
  const mayTriage = useRole('auditor') && isOpen;
  const [selected, setSelected] = useSelection(JSON.stringify(query));
  const toggle = (finding: Finding): void => {
    const others = selected.filter(({ id }) => id !== finding.id);
    setSelected(others.length < selected.length ? others : [...selected, finding]);
  };
  useEffect(() => lastList.set(page.data?.findings.map(({ id }) => id) ?? []), [page.data]);
  useKeys({ j: () => moveFocus(1), k: () => moveFocus(-1), x: () => focusedRow()?.querySelector('input')?.click() });
  return (
    <Page title="Findings" lead="Worst first. Open one to see what it proves, and what to do.">
      {isOpen && query.opened_from === undefined && <Groups query={query} />}
      <div className="card">
        <Toolbar query={query} total={page.data?.total} />
        {mayTriage && (
          <TriageBar query={query} total={page.data?.total ?? 0} selected={selected} onDone={() => setSelected([])} />
        )}
        <Loaded what="the findings" query={page}>
          {({ findings, total }) => (
            <>
              {findings.length ? (
                <FindingList findings={findings} withTimes selection={mayTriage ? { selected, toggle } : undefined} />
              ) : (
                <Empty title="No findings here">
                  New ones appear by themselves. You can also{' '}
                  <Link to="/findings?state=all">show all, open or not</Link>.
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

/** It lasts across the pages of one list, and ends when the filters change. */
function useSelection(filters: string): [Finding[], (findings: Finding[]) => void] {
  const [selection, setSelection] = useState({ filters, findings: [] as Finding[] });
  return [selection.filters === filters ? selection.findings : [], (findings) => setSelection({ filters, findings })];
}

function focusedRow(): Element | null | undefined {
  return document.activeElement?.closest('.findings > li');
}

function moveFocus(step: 1 | -1): void {
  const row = focusedRow();
  const next = row
    ? step > 0
      ? row.nextElementSibling
      : row.previousElementSibling
    : document.querySelector('.findings > li');
  next?.querySelector('a')?.focus();
}

function Toolbar({ query, total }: { query: FindingQuery; total?: number }): ReactNode {
  const view = useView();
  const filter = (name: string) => (value?: string) => view.set({ [name]: value, offset: undefined });
  return (
    <div className="toolbar filters">
      <Segments
        label="State"
        value={stateOf(view)}
        options={[
          ['open', 'Open'],
          ['explained', 'Explained'],
          ['resolved', 'Resolved'],
          ['all', 'All'],
        ]}
        onChange={filter('state')}
      />
      <Select
        label="Kind"
        value={query.kind ?? ''}
        options={[['', 'Any kind'], ...keysOf(FINDINGS).map((key) => [key, FINDINGS[key].name] as const)]}
        onChange={filter('kind')}
      />
      <Select
        label="Acknowledgement"
        value={view.text('acknowledged')}
        options={[
          ['', 'Acknowledged or not'],
          ['no', 'Not acknowledged'],
          ['yes', 'Acknowledged'],
        ]}
        onChange={filter('acknowledged')}
      />
      <DeviceFilter id={query.device ?? undefined} onChange={filter('device')} />
      <LabelFilter />
      {query.opened_from != null && (
        <button
          title="Show findings of any time"
          onClick={() => view.set({ since: undefined, until: undefined, offset: undefined })}
        >
          The group from <Time at={query.opened_from} /> <X aria-hidden />
        </button>
      )}
      <span className="muted push" role="status">
        {total !== undefined && count(total, 'finding')}
      </span>
    </div>
  );
}
