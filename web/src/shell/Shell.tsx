import { useQuery } from '@tanstack/react-query';
import { FlaskConical, Unplug } from 'lucide-react';
import { Component, useEffect, useRef, type ReactNode } from 'react';
import { Link, useLocation } from 'react-router';
import { api, body, client, messageOf, POLL } from '../api/client';
import { Caller } from '../api/session';
import { Places } from '../lib/places';
import { Notice } from '../ui/layout';
import { Failed } from '../ui/states';
import { Time } from '../ui/Time';
import { Outages } from './Outages';
import { TopBar } from './TopBar';

export function Shell({ children }: { children: ReactNode }): ReactNode {
  // This is also the pulse: it needs the backend and its database, and a link that hangs counts as lost.
  const caller = useQuery({
    queryKey: ['caller'],
    queryFn: () => body(client.GET('/api/v1/whoami', { signal: AbortSignal.timeout(2 * POLL) })),
  });
  const { pathname } = useLocation();
  const main = useRef<HTMLElement>(null);
  const shown = useRef(pathname);
  useEffect(() => {
    if (shown.current === pathname) return;
    shown.current = pathname;

    main.current?.focus({ preventScroll: true });
  }, [pathname]);

  return (
    <Caller value={caller.data}>
      <a className="skip button" href="#content">
        Skip to the content
      </a>
      <TopBar />
      {caller.error && caller.data && <LostBackend error={caller.error} since={caller.dataUpdatedAt} />}
      <Outages />
      <HardwareNotice />
      <main id="content" ref={main} tabIndex={-1} className={caller.error ? 'stale' : undefined}>
        {caller.error && !caller.data ? (
          <Failed what="the console" error={caller.error} retry={caller.refetch} />
        ) : (
          <Boundary key={pathname}>{children}</Boundary>
        )}
      </main>
      <Places />
    </Caller>
  );
}

function LostBackend({ error, since }: { error: unknown; since: number }): ReactNode {
  return (
    <div className="banner lost">
      <Notice tone="bad" icon={Unplug} role="alert">
        <strong>The console has lost the backend.</strong> {messageOf(error)} What you see is from <Time at={since} />{' '}
        and may be out of date. The console keeps trying; if this lasts, tell the operator.
      </Notice>
    </div>
  );
}

function HardwareNotice(): ReactNode {
  const { data } = api.useQuery('get', '/api/v1/comcs');
  const soft = data?.comcs.filter((comc) => comc.mode !== 'hardware' || !comc.attested) ?? [];
  if (soft.length === 0) return null;
  return (
    <aside className="banner" aria-label="Protection of the ComCs">
      <Notice tone="plain" icon={FlaskConical}>
        <strong>{soft.length === data?.comcs.length ? 'The' : 'Some'} ComCs are not on secure hardware.</strong> Whoever
        runs their machines can read their shares, and with every share could forge entries.{' '}
        <Link to="/comcs">See the ComCs</Link>
      </Notice>
    </aside>
  );
}

/** Keeps a fault in one page from blanking the console. */
class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  render(): ReactNode {
    const { error } = this.state;
    return error ? <Failed what="this page" error={error} retry={() => location.reload()} /> : this.props.children;
  }
}
