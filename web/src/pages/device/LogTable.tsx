import { useVirtualizer } from '@tanstack/react-virtual';
import { useEffect, useLayoutEffect, useRef, type KeyboardEvent, type ReactNode, type UIEvent } from 'react';
import type { IndexRange } from '../../api/types';
import { useZoneLabel } from '../../ui/Time';
import { LogRow } from './LogRow';
import type { Row } from './rows';
import type { Anchor, LogWindow } from './useLog';

const ROW_HEIGHT = 28;
/** The next page is read once this few rows are left. */
const MARGIN_ROWS = 30;
/** How many rows stand above the one that was jumped to. */
const CONTEXT_ROWS = 4;

interface Props {
  log: LogWindow;
  rows: Row[];
  anchor?: Anchor;
  /** The index that was at the top when the reader left. It goes before `anchor`. */
  resume?: number;
  /** Changes with each jump, so that a second jump to one index goes there again. */
  visit: string;
  search?: string;
  onView: (range: IndexRange) => void;
  /** The reader has scrolled away from a live tail's end, to this index. */
  onLeaveEnd: (index: number) => void;
}

export function LogTable({ log, rows, anchor, resume, visit, search, onView, onLeaveEnd }: Props): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const virtual = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  const laidOut = useRef<{ rows: Row[]; visit: string }>(undefined);
  useLayoutEffect(() => {
    const element = scroller.current!;
    const before = laidOut.current;
    element.scrollTop =
      before?.visit === visit ? keptOffset(element, before.rows, rows, anchor) : anchorOffset(rows, anchor, resume);
    laidOut.current = { rows, visit };
  }, [rows, anchor, resume, visit]);

  const { startIndex = 0, endIndex = 0 } = virtual.range ?? {};
  useEffect(() => {
    // The element knows of a jump before the virtual range does.
    const { scrollTop, scrollHeight, clientHeight } = scroller.current!;
    if (scrollTop < MARGIN_ROWS * ROW_HEIGHT) log.readEarlier?.();
    if (scrollHeight - scrollTop - clientHeight < MARGIN_ROWS * ROW_HEIGHT) log.readLater?.();
  });
  const items = virtual.getVirtualItems();
  const first = rows[startIndex]?.first;
  const last = rows[endIndex]?.last;
  useEffect(() => {
    if (first !== undefined && last !== undefined) onView({ first, last });
  }, [first, last, onView]);

  const notice = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: UIEvent): void => {
    const top = rows[Math.floor(scrollTop / ROW_HEIGHT)];
    if (anchor === 'end' && top && scrollHeight - scrollTop - clientHeight > ROW_HEIGHT) onLeaveEnd(top.first);
  };
  return (
    <div role="table" aria-label="Entries" aria-rowcount={-1}>
      <Headings />
      <div
        role="rowgroup"
        className="log-rows"
        ref={scroller}
        tabIndex={0}
        onKeyDown={moveBetweenRows}
        onScroll={notice}
      >
        <div style={{ height: rows.length * ROW_HEIGHT }}>
          {items.map(({ index, start }) => {
            const row = rows[index]!;
            const isTarget = typeof anchor === 'number' && row.first <= anchor && anchor <= row.last;
            return <LogRow key={row.key} row={row} top={start} isTarget={isTarget} search={search} />;
          })}
        </div>
      </div>
    </div>
  );
}

function Headings(): ReactNode {
  const zone = useZoneLabel();
  return (
    <div role="row" className="log-row log-head">
      <span role="columnheader" className="number">
        Index
      </span>
      <span role="columnheader">Verdict</span>
      <span role="columnheader" className="not-on-phones">
        Received ({zone})
      </span>
      <span role="columnheader" className="wide-only">
        Device’s clock ({zone})
      </span>
      <span role="columnheader" className="wide-only">
        Severity
      </span>
      <span role="columnheader">Message</span>
    </div>
  );
}

function anchorOffset(rows: Row[], anchor: Anchor = 0, resume?: number): number {
  if (resume !== undefined) return rows.findIndex((row) => row.last >= resume) * ROW_HEIGHT;
  const target = anchor === 'end' ? -1 : rows.findIndex((row) => row.last >= anchor);
  return (target < 0 ? rows.length : target - CONTEXT_ROWS) * ROW_HEIGHT;
}

/** Keeps the top row where it is while rows come and go around it. A live tail that is at its end stays there. */
function keptOffset({ scrollTop, clientHeight }: HTMLElement, before: Row[], rows: Row[], anchor?: Anchor): number {
  if (anchor === 'end' && scrollTop + clientHeight >= (before.length - 1) * ROW_HEIGHT) return rows.length * ROW_HEIGHT;
  const was = Math.floor(scrollTop / ROW_HEIGHT);
  const now = rows.findIndex((row) => row.key === before[was]?.key);
  return now < 0 ? scrollTop : scrollTop + (now - was) * ROW_HEIGHT;
}

/** The arrow keys move from the link of one row to that of the next. */
function moveBetweenRows(event: KeyboardEvent): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const links = [...event.currentTarget.querySelectorAll('a')];
  const at = links.indexOf(event.target as HTMLAnchorElement);
  const next = step && at >= 0 && links[at + step];
  if (!next) return;
  event.preventDefault();
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: 'nearest' });
}
