// The filters that several pages keep in their URLs.
import type { EntryQuery } from '../api/types';
import { VERDICTS } from '../words/labels';
import { keysOf } from './format';
import type { View } from './view';

export type Filters = Pick<
  EntryQuery,
  | 'text'
  | 'source'
  | 'fields'
  | 'verdict'
  | 'severity'
  | 'received_from'
  | 'received_to'
  | 'device_time_from'
  | 'device_time_to'
>;

export const NO_FILTERS = {
  text: undefined,
  source: undefined,
  fields: undefined,
  verdict: undefined,
  severity: undefined,
  since: undefined,
  until: undefined,
};

export function isByDeviceClock(view: View): boolean {
  return view.text('clock') === 'device';
}

export function filtersOf(view: View): Filters {
  const from = view.time('since');
  const until = view.time('until');
  // The field has whole seconds, and its last second counts in full.
  const to = until === undefined ? undefined : until + 999;
  return {
    text: view.text('text') || undefined,
    source: view.text('source').trim() || undefined,
    fields: view.text('fields').trim() || undefined,
    verdict: view.choice('verdict', keysOf(VERDICTS)),
    severity: view.number('severity'),
    ...(isByDeviceClock(view)
      ? { device_time_from: from, device_time_to: to }
      : { received_from: from, received_to: to }),
  };
}

export function isFiltered(filters: Filters): boolean {
  return Object.values(filters).some((value) => value !== undefined);
}

/** Absent while the last label is half typed. */
export function labelsOf(view: View): string | undefined {
  const text = view.text('labels').trim();
  return /=[^=]*[^=,]$/.test(text) ? text : undefined;
}
