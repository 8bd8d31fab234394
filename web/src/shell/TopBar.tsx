import { LogOut, Moon, Sun } from 'lucide-react';
import { use, type ReactNode } from 'react';
import { Link, NavLink } from 'react-router';
import { api } from '../api/client';
import { Caller, session, useRole } from '../api/session';
import { number } from '../lib/format';
import { theme, zone } from '../lib/preferences';
import { useStore } from '../lib/store';
import { IconButton, Segments } from '../ui/controls';
import { Name } from '../ui/Text';

export function TopBar(): ReactNode {
  const open = api.useQuery('get', '/api/v1/findings', { params: { query: { limit: 1 } } }).data?.total;
  const caller = use(Caller);
  const isAdmin = useRole('admin');
  const isDark = useStore(theme) === 'dark';
  return (
    <header className="top">
      <Link to="/" className="brand" aria-label="Sealtrail">
        <img src="/favicon.svg" alt="" width={22} height={22} />
        <span>Sealtrail</span>
      </Link>
      <nav aria-label="Main">
        <NavLink to="/">Overview</NavLink>
        <NavLink to="/findings">Findings {!!open && <span className="pill">{number(open)}</span>}</NavLink>
        <NavLink to="/devices">Devices</NavLink>
        <NavLink to="/comcs">ComCs</NavLink>
        <NavLink to="/export">Export</NavLink>
        {isAdmin && <NavLink to="/admin">Admin</NavLink>}
      </nav>
      {caller && (
        <span className="caller muted">
          <Name>{caller.name}</Name>
          {caller.name !== caller.role && ` · ${caller.role}`}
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
      <IconButton label="Sign out" onClick={() => session.set({})}>
        <LogOut aria-hidden />
      </IconButton>
    </header>
  );
}
