// Reads a log outwards from one index, a page at a time in each direction. The strip, not a scroll bar, spans the whole log.
import { keepPreviousData, useInfiniteQuery, type UseInfiniteQueryResult } from '@tanstack/react-query';
import { useEffect, useMemo, useRef } from 'react';
import { api, POLL, queries } from '../../api/client';
import { readPage } from '../../api/entries';
import { useDevice, useOrders } from '../../api/hooks';
import type { Device, Entry, EntryQuery } from '../../api/types';
import { isFiltered, type Filters } from '../../lib/filters';
import { MAX_INDEX } from '../../lib/indexes';
import { destroyedBy, entryRows, rowsWithGaps, type Row } from './rows';

const PAGE = 80;
const LIVE_POLL = 1000;
const SEARCH_SLOWER = 4;
/** Reading a side again reads every page of it, so a long one is read seldom. */
const MOST_POLLED_PAGES = 5;
const LONG_POLL = 60_000;
const NONE: Entry[] = [];

/** An index, or the log's growing end. */
export type Anchor = number | 'end';

export interface LogWindow {
  /** Absent until both directions have answered. */
  rows?: Row[];
  error: unknown;
  retry: () => void;
  /** Each is set while there is more that way. */
  readEarlier?: () => void;
  readLater?: () => void;
}

function useSide(query: EntryQuery, enabled: boolean, isLive: boolean): UseInfiniteQueryResult<Entry[]> {
  const poll = (isLive ? LIVE_POLL : POLL) * (query.text || query.fields || query.source ? SEARCH_SLOWER : 1);
  return useInfiniteQuery({
    queryKey: ['log', query, enabled],
    queryFn: ({ pageParam: cursor, signal }) => readPage({ ...query, cursor, limit: PAGE }, signal),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    select: flatten,
    enabled,
    gcTime: 0,
    refetchInterval: ({ state }) => (isLive || (state.data?.pages.length ?? 0) <= MOST_POLLED_PAGES ? poll : LONG_POLL),
  });
}

function flatten({ pages }: { pages: { entries: Entry[] }[] }): Entry[] {
  return pages.flatMap((page) => page.entries);
}

function reader(side: UseInfiniteQueryResult<Entry[]>): (() => void) | undefined {
  if (!side.hasNextPage) return undefined;
  return () => void (side.isFetching || side.isError || side.fetchNextPage());
}

/** Reads the log again, without waiting for its turn, once the device says that verdicts have changed. */
function useFreshVerdicts(device?: Device): void {
  const { compromised_from, compromised_from_leaf, erased, expired, records_altered, unburnt_shares, open_by_kind } =
    device ?? {};
  const signs =
    device &&
    JSON.stringify([
      compromised_from,
      compromised_from_leaf,
      erased,
      expired,
      records_altered,
      unburnt_shares,
      open_by_kind?.fork,
      open_by_kind?.ledger_mismatch,
    ]);
  const seen = useRef(signs);
  useEffect(() => {
    if (seen.current && seen.current !== signs) void queries.invalidateQueries({ queryKey: ['log'] });
    seen.current = signs;
  }, [signs]);
}

export function useLog(device: string, anchor: Anchor, filters: Filters): LogWindow {
  const known = useDevice(device).data;
  const orders = useOrders(known).data?.orders;
  const cut = known?.expired_below ?? 0;
  const destroyed = useMemo(() => destroyedBy(orders ?? [], cut), [orders, cut]);
  useFreshVerdicts(known);
  const isLive = anchor === 'end';
  const earlier = useSide(
    { ...filters, device, order: 'desc', to_index: isLive ? undefined : anchor - 1 },
    anchor !== 0,
    isLive,
  );
  const later = useSide({ ...filters, device, from_index: isLive ? undefined : anchor }, !isLive, false);
  const before = anchor === 0 ? NONE : earlier.data;
  const after = isLive ? NONE : later.data;
  const entries = useMemo(() => before && after && [...before.toReversed(), ...after], [before, after]);

  const first = earlier.hasNextPage ? (entries?.[0]?.index ?? 0) : 0;
  const last = later.hasNextPage ? (entries?.at(-1)?.index ?? 0) : MAX_INDEX;
  const findings = api.useQuery(
    'get',
    '/api/v1/findings',
    { params: { query: { device, from_index: first, to_index: last, limit: 1000 } } },
    { enabled: !!entries, placeholderData: keepPreviousData },
  );
  const found = findings.data?.findings;
  const filtered = isFiltered(filters);
  const isReady = !findings.isPending;
  const rows = useMemo(() => {
    if (!entries) return undefined;
    const laidOut = filtered
      ? entryRows(entries, found ?? [])
      : rowsWithGaps(entries, found ?? [], { first, last }, destroyed);
    // Only a gap has to wait for the findings, which name it.
    return isReady || laidOut.every((row) => row.type !== 'empty') ? laidOut : undefined;
  }, [entries, found, isReady, filtered, first, last, destroyed]);

  return {
    rows,
    error: earlier.error ?? later.error ?? findings.error,
    retry: () => [earlier, later, findings].forEach((query) => void (query.isError && query.refetch())),
    readEarlier: reader(earlier),
    readLater: reader(later),
  };
}
