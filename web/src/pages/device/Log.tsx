import { useEffect, useRef, useState, type ReactNode } from 'react';
import { useLocation } from 'react-router';
import type { IndexRange } from '../../api/types';
import { number } from '../../lib/format';
import { useView } from '../../lib/view';
import { Empty, Loaded } from '../../ui/states';
import { LogTable } from './LogTable';
import { filtersOf, LogToolbar, NO_FILTERS } from './LogToolbar';
import { isFiltered, useLog } from './useLog';

interface Props {
  device: string;
  /** The log starts to load before the rest of the page, and waits for it so as not to be pushed about. */
  isShown: boolean;
  onView: (range: IndexRange) => void;
}

export function Log({ device, isShown, onView }: Props): ReactNode {
  const view = useView();
  const filters = filtersOf(view);
  const at = view.number('at');
  const isLive = view.text('live') === 'on';
  const log = useLog(device, isLive ? 'end' : (at ?? 0), filters);
  const card = useRef<HTMLElement>(null);
  const visit = useVisit(`${view.text('from')}-${view.text('to')}`);
  const hasRows = isShown && !!log.rows;
  useEffect(() => {
    if (hasRows && (at !== undefined || isLive)) card.current?.scrollIntoView({ block: 'nearest' });
  }, [at, isLive, hasRows, visit]);
  const isPastEnd =
    at !== undefined && !isLive && !isFiltered(filters) && !log.readLater && at > (log.rows?.at(-1)?.last ?? at);

  if (!isShown) return null;
  return (
    <section className="card log" aria-label="Log" ref={card}>
      <LogToolbar lastIndex={log.rows?.at(-1)?.first} />
      {isFiltered(filters) && (
        <p className="log-note" role="status">
          Filtered: other entries, and the gaps between them, are hidden.
          <button className="link" onClick={() => view.set(NO_FILTERS)}>
            Clear the filters
          </button>
        </p>
      )}
      {isPastEnd && (
        <p className="log-note" role="status">
          The log ends before index {number(at)}. These are its last entries.
        </p>
      )}
      <Loaded what="the log" query={{ data: log.rows, error: log.error, refetch: log.retry }}>
        {(rows) =>
          rows.length || log.readLater || log.readEarlier ? (
            <LogTable
              log={log}
              rows={rows}
              anchor={isLive ? 'end' : at}
              visit={visit}
              search={filters.text ?? undefined}
              onView={onView}
            />
          ) : isFiltered(filters) ? (
            <Empty title="No entry matches">Try other words, or clear the filters.</Empty>
          ) : (
            <Empty title="No entries yet">
              Check that the device runs and that its gateway reaches the backend. Entries appear here by themselves.
            </Empty>
          )
        }
      </Loaded>
    </section>
  );
}

/** Changes with every navigation but those that only zoom the strip, which leave the log where it is. */
function useVisit(zoom: string): string {
  const { key } = useLocation();
  const [last, setLast] = useState({ key, zoom, visit: key });
  if (last.key !== key) setLast({ key, zoom, visit: zoom === last.zoom ? key : last.visit });
  return last.visit;
}
