import { MutationCache, QueryClient } from '@tanstack/react-query';
import createFetchClient from 'openapi-fetch';
import createQueryHooks from 'openapi-react-query';
import type { paths } from './schema.gen';
import { session } from './session';
import { ROOT } from '../lib/root';

/** How often, in milliseconds, what is on the screen is read again. */
export const POLL = 5000;

/** The status is 0 where no answer came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof ApiError ? error.status : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : 'The request failed.';
}

async function problemOf(response: Response): Promise<ApiError> {
  // A proxy on the way may answer with a page of its own.
  const problem = (await response.json().catch(() => null)) as { detail?: string } | null;
  return new ApiError(response.status, problem?.detail ?? `The server answered with status ${response.status}.`);
}

/** An answer to a request of an earlier session ends nothing. */
function endSession(refused: Request, problem: ApiError): void {
  const { secret, hasCookie } = session.get();
  const sent = refused.headers.get('Authorization');
  if (secret && sent === `Bearer ${secret}`) session.set({ refusal: `${problem.message} Sign in with another.` });
  if (hasCookie && !sent) session.set({ refusal: 'Your session has ended. Sign in again.' });
}

export const client = createFetchClient<paths>({ baseUrl: ROOT });

client.use({
  onRequest({ request }) {
    // A session's cookie counts only beside this header, which no other site can send.
    request.headers.set('X-Sealtrail-Console', '1');
    const { secret } = session.get();
    if (secret && !request.headers.has('Authorization')) request.headers.set('Authorization', `Bearer ${secret}`);
  },
  async onResponse({ request, response }) {
    if (response.ok) return;
    const problem = await problemOf(response);
    if (response.status === 401) endSession(request, problem);
    throw problem;
  },
  onError: () => new ApiError(0, 'The backend does not answer.'),
});

/** The body of an answer. A failure has thrown before this. */
export async function body<T>(answer: Promise<{ data?: T }>): Promise<T> {
  return (await answer).data as T;
}

export const api = createQueryHooks(client);

export const queries: QueryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // The backend is often on the same machine or a closed network, so the browser's idea of "offline" means nothing.
      networkMode: 'always',
      refetchInterval: POLL,
      retry: (failures, error) => statusOf(error) === 429 && failures < 3,
    },
    mutations: { networkMode: 'always', gcTime: 0 },
  },
  mutationCache: new MutationCache({ onSettled: () => void queries.invalidateQueries() }),
});

session.subscribe(() => queries.clear());
