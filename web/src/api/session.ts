import { createContext, use } from 'react';
import { createStore, withStorage } from '../lib/store';
import type { Role, Token } from './types';

const KEY = 'sealtrail.token';

interface Session {
  /** Secret. It lasts as long as the tab, and leaves it only in the Authorization header. */
  secret?: string;
  /** A person has signed in through the identity provider. Scripts cannot read the cookie, and all tabs share it. */
  hasCookie?: boolean;
  /** Why the backend ended the last session. */
  refusal?: string;
}

export const session = createStore<Session>(
  { secret: withStorage(() => sessionStorage.getItem(KEY)) ?? undefined },
  ({ secret }) => withStorage(() => (secret ? sessionStorage.setItem(KEY, secret) : sessionStorage.removeItem(KEY))),
);

export const Caller = createContext<Token | undefined>(undefined);

const RANKS: Role[] = ['ingest', 'provisioner', 'witness', 'reader', 'exporter', 'auditor', 'admin'];

/** Whether the signed-in token has this role or a higher one. */
export function useRole(needed: Role): boolean {
  return RANKS.indexOf(use(Caller)?.role ?? 'ingest') >= RANKS.indexOf(needed);
}
