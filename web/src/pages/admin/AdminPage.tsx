import { use, type ReactNode } from 'react';
import { Caller } from '../../api/session';
import { Page } from '../../ui/layout';
import { Empty } from '../../ui/states';
import { Actions } from './Actions';
import { Tokens } from './Tokens';

export function AdminPage(): ReactNode {
  const caller = use(Caller);
  return (
    <Page title="Admin">
      {caller?.role === 'admin' && !caller.scope ? (
        <>
          <Tokens />
          <Actions />
        </>
      ) : (
        <Empty title="This page is for admins of the whole fleet">Sign out, and sign in again as one.</Empty>
      )}
    </Page>
  );
}
