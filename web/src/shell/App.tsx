import { use, type ReactNode } from 'react';
import { Route, Routes } from 'react-router';
import { Caller, session } from '../api/session';
import { useStore } from '../lib/store';
import { AdminPage } from '../pages/admin/AdminPage';
import { ComcsPage } from '../pages/ComcsPage';
import { DevicePage } from '../pages/device/DevicePage';
import { DevicesPage } from '../pages/DevicesPage';
import { EntryPage } from '../pages/entry/EntryPage';
import { ExportPage } from '../pages/export/ExportPage';
import { FindingPage } from '../pages/findings/FindingPage';
import { FindingsPage } from '../pages/findings/FindingsPage';
import { NoSuchPage } from '../pages/NoSuchPage';
import { OverviewPage } from '../pages/overview/OverviewPage';
import { SearchPage } from '../pages/SearchPage';
import { Loading } from '../ui/states';
import { Shell } from './Shell';
import { SignIn } from './SignIn';

export function App(): ReactNode {
  const { secret, hasCookie, refusal } = useStore(session);
  if (!secret && !hasCookie) return <SignIn refusal={refusal} />;
  return (
    <Shell>
      <Routes>
        <Route index element={<OverviewPage />} />
        <Route path="devices" element={<DevicesPage />} />
        <Route path="devices/:id" element={<DevicePage />} />
        <Route path="devices/:id/entries/:index" element={<EntryPage />} />
        <Route path="findings" element={<FindingsPage />} />
        <Route path="findings/:id" element={<FindingPage />} />
        <Route path="search" element={<SearchPage />} />
        <Route path="comcs" element={<ComcsPage />} />
        <Route
          path="export"
          element={
            <OnceRoleIsKnown>
              <ExportPage />
            </OnceRoleIsKnown>
          }
        />
        <Route
          path="admin"
          element={
            <OnceRoleIsKnown>
              <AdminPage />
            </OnceRoleIsKnown>
          }
        />
        <Route path="*" element={<NoSuchPage />} />
      </Routes>
    </Shell>
  );
}

/** For pages that turn a role away. The others start at once, and add their actions when the role is known. */
function OnceRoleIsKnown({ children }: { children: ReactNode }): ReactNode {
  return use(Caller) ? children : <Loading what="your role" />;
}
