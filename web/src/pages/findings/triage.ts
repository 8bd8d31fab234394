// Saying one thing about many findings, each as it was seen.
import { body, client } from '../../api/client';
import type { Finding, FindingQuery, TriageAction, Triaged } from '../../api/types';
import { createStore } from '../../lib/store';

/** The most that the backend takes or gives at once. */
const BATCH = 1000;
export const MOST_AT_ONCE = 20_000;
export const NOTE_LIMIT = 4000;
/** So that an officer can sign it. The backend counts bytes, and says so where that makes a difference. */
export const REASON_LIMIT = 1000;

/** The ids of the list that was shown last, so that a finding's page can lead to the next. */
export const lastList = createStore<number[]>([]);

export async function triage(action: TriageAction, text: string, findings: Finding[]): Promise<Triaged> {
  const all: Triaged = { done: [], skipped: [] };
  for (let start = 0; start < findings.length; start += BATCH) {
    const seen = findings
      .slice(start, start + BATCH)
      .map(({ id, first_index, last_index, revision }) => ({ id, first_index, last_index, revision }));
    const { done, skipped } = await body(client.POST('/api/v1/triage', { body: { action, text, findings: seen } }));
    all.done.push(...done);
    all.skipped.push(...skipped);
  }
  return all;
}

/** Every finding that matches, up to `MOST_AT_ONCE`. */
export async function allMatching(query: FindingQuery): Promise<Finding[]> {
  const found = new Map<number, Finding>();
  for (let offset = 0; offset < MOST_AT_ONCE; offset += BATCH) {
    const { findings } = await body(
      client.GET('/api/v1/findings', { params: { query: { ...query, offset, limit: BATCH } } }),
    );
    findings.forEach((finding) => found.set(finding.id, finding));
    if (findings.length < BATCH) break;
  }
  return [...found.values()];
}
