import { useMutation } from '@tanstack/react-query';
import { LogOut, Moon, Sun } from 'lucide-react';
import { use, type ReactNode } from 'react';
import { Link, NavLink } from 'react-router';
import { api, client } from '../api/client';
import { Caller, session, useRole } from '../api/session';
import { forgetDrafts } from '../lib/drafts';
import { number } from '../lib/format';
import { theme, zone } from '../lib/preferences';
import { useStore } from '../lib/store';
import { ROOT } from '../lib/root';
import { IconButton, Segments } from '../ui/controls';
import { Name } from '../ui/Text';

async function signOut(): Promise<void> {
  if (session.get().hasCookie) await client.DELETE('/api/v1/session');
  forgetDrafts();
  session.set({});
}

export function TopBar(): ReactNode {
  const query = { acknowledged: false, explained: false, limit: 1 };
  const unhandled = api.useQuery('get', '/api/v1/findings', { params: { query } }).data?.total;
  const leave = useMutation({ mutationFn: signOut });
  const caller = use(Caller);
  const isAdmin = useRole('admin');
  const isDark = useStore(theme) === 'dark';
  return (
    <header className="top">
      <Link to="/" className="brand" aria-label="Sealtrail">
        <img src={`${ROOT}favicon.svg`} alt="" width={22} height={22} />
        <span>Sealtrail</span>
      </Link>
      <nav aria-label="Main">
        <NavLink to="/">Overview</NavLink>
        <NavLink to="/findings">
          Findings{' '}
          {!!unhandled && (
            <span className="pill" title="Neither acknowledged nor explained">
              {number(unhandled)}
            </span>
          )}
        </NavLink>
        <NavLink to="/devices">Devices</NavLink>
        <NavLink to="/search">Search</NavLink>
        <NavLink to="/comcs">ComCs</NavLink>
        <NavLink to="/export">Export</NavLink>
        {isAdmin && <NavLink to="/admin">Admin</NavLink>}
        <a href={`${ROOT}api/v1/docs`} target="_blank" rel="noreferrer">
          API
        </a>
      </nav>
      {caller && (
        <span className="caller muted">
          <Name>{caller.name}</Name>
          {caller.name !== caller.role && ` · ${caller.role}`}
          {caller.scope && <Name>{` of ${caller.scope.join(', ')}`}</Name>}
        </span>
      )}
      <Segments
        label="Time zone"
        value={useStore(zone)}
        options={[
          ['utc', 'UTC'],
          ['local', 'Local'],
        ]}
        onChange={zone.set}
      />
      <IconButton
        label={isDark ? 'Use the light theme' : 'Use the dark theme'}
        onClick={() => theme.set(isDark ? 'light' : 'dark')}
      >
        {isDark ? <Sun aria-hidden /> : <Moon aria-hidden />}
      </IconButton>
      <IconButton label="Sign out" onClick={() => leave.mutate()}>
        <LogOut aria-hidden />
      </IconButton>
      {leave.error && (
        <p className="bad toned" role="alert">
          You are still signed in. {leave.error.message}
        </p>
      )}
    </header>
  );
}
