import { useCallback, useEffect, useRef, useState, type ReactNode } from 'react';
import { useLocation } from 'react-router';
import type { IndexRange } from '../../api/types';
import { filtersOf, isFiltered, NO_FILTERS } from '../../lib/filters';
import { number } from '../../lib/format';
import { useIsReturn } from '../../lib/places';
import { useView } from '../../lib/view';
import { Empty, Loaded } from '../../ui/states';
import { LogTable } from './LogTable';
import { LogToolbar } from './LogToolbar';
import type { Row } from './rows';
import { useLog } from './useLog';

/** The index at the top of the log, by the key of a step in the browser's history. */
const places = new Map<string, number>();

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
  const { key } = useLocation();
  const visit = useVisit(`${view.text('from')}-${view.text('to')}`);
  const [pause, setPause] = useState<{ visit: string; index: number }>();
  const pausedAt = pause?.visit === visit.key ? pause.index : undefined;
  const isLive = view.text('live') === 'on' && pausedAt === undefined;
  const resume = isLive ? undefined : visit.resume;
  const log = useLog(device, isLive ? 'end' : (pausedAt ?? resume ?? at ?? 0), filters);
  const rows = useLastRows(visit.key, log.rows);
  const card = useRef<HTMLElement>(null);
  const hasRows = isShown && !!rows;
  const isSought = resume === undefined && (at !== undefined || isLive);
  useEffect(() => {
    if (hasRows && isSought) card.current?.scrollIntoView({ block: 'nearest' });
  }, [isSought, hasRows, visit.key]);
  const remember = useCallback(
    (range: IndexRange) => {
      places.set(key, range.first);
      onView(range);
    },
    [key, onView],
  );
  const isPastEnd =
    at !== undefined && !isLive && !isFiltered(filters) && !log.readLater && at > (log.rows?.at(-1)?.last ?? at);

  if (!isShown) return null;
  return (
    <section className="card log" aria-label="Log" ref={card}>
      <LogToolbar isLive={isLive} lastIndex={rows?.at(-1)?.first} />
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
      <Loaded what="the log" query={{ data: rows, error: log.error, refetch: log.retry }}>
        {(shown) =>
          shown.length || log.readLater || log.readEarlier ? (
            <LogTable
              log={log}
              rows={shown}
              anchor={isLive ? 'end' : at}
              resume={resume}
              visit={visit.key}
              search={filters.text ?? undefined}
              onView={remember}
              onLeaveEnd={(index) => setPause({ visit: visit.key, index })}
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
      {pausedAt !== undefined && (
        <p className="log-note paused" role="status">
          The live tail is paused while you read.
          <button className="link" onClick={() => view.set({}, { replace: true })}>
            Resume
          </button>
        </p>
      )}
    </section>
  );
}

interface Visit {
  key: string;
  /** Where the log was, if the reader has come back to it. */
  resume?: number;
}

/** Changes with every navigation but those that only zoom the strip, which leave the log where it is. */
function useVisit(zoom: string): Visit {
  const { key } = useLocation();
  const isReturn = useIsReturn();
  const begin = (): Visit => ({ key, resume: isReturn ? places.get(key) : undefined });
  const [last, setLast] = useState(() => ({ key, zoom, visit: begin() }));
  if (last.key !== key) setLast({ key, zoom, visit: zoom === last.zoom ? begin() : last.visit });
  return last.visit;
}

/** When a live tail pauses, its rows stay in place until the same stretch has been read anew. */
function useLastRows(visit: string, rows?: Row[]): Row[] | undefined {
  const [last, setLast] = useState({ visit, rows });
  if (rows && (rows !== last.rows || visit !== last.visit)) setLast({ visit, rows });
  return rows ?? (last.visit === visit ? last.rows : undefined);
}
