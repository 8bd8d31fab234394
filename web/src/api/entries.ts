import { body, client } from './client';
import type { Entry, EntryQuery } from './types';

export interface EntryPage {
  entries: Entry[];
  next?: string | null;
  /** Stored stretches that are damaged, and could not be searched. */
  unreadable: number;
}

/** A search whose time is up may give an empty page, which does not say that nothing matches. */
export async function readPage(query: EntryQuery, signal: AbortSignal): Promise<EntryPage> {
  const page = await body(client.GET('/api/v1/entries', { params: { query }, signal }));
  if (page.entries.length > 0 || !page.next) return page;
  const later = await readPage({ ...query, cursor: page.next }, signal);
  return { ...later, unreadable: page.unreadable + later.unreadable };
}
