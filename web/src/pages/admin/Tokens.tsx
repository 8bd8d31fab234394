import { use, useState, type ReactNode } from 'react';
import { api } from '../../api/client';
import { Caller } from '../../api/session';
import type { Token } from '../../api/types';
import { capital } from '../../lib/format';
import { useView } from '../../lib/view';

import { OlderPager, PAGE_SIZE } from '../../ui/pagers';
import { Confirm, Dialog } from '../../ui/Dialog';
import { Card, Notice, Table } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { Name } from '../../ui/Text';
import { Time } from '../../ui/Time';
import { NewToken } from './NewToken';

export function Tokens(): ReactNode {
  const [isAdding, setAdding] = useState(false);
  const page = api.useQuery('get', '/api/v1/tokens', {
    params: { query: { before: useView().number('tokens'), limit: PAGE_SIZE } },
  });
  const add = (
    <button className="primary" onClick={() => setAdding(true)}>
      New token…
    </button>
  );
  return (
    <Card title="Tokens" aside={add} flush>
      <Loaded what="the tokens" query={page}>
        {({ tokens, next }) => (
          <>
            <Table name="Tokens" columns={['Holder', 'Role', 'Created', 'State', '#Action']}>
              {tokens.map((token) => (
                <TokenRow key={token.id} token={token} now={page.dataUpdatedAt} />
              ))}
            </Table>
            <OlderPager name="tokens" next={next} />
          </>
        )}
      </Loaded>
      {isAdding && (
        <Dialog title="New token" onClose={() => setAdding(false)}>
          {(close) => <NewToken close={close} />}
        </Dialog>
      )}
    </Card>
  );
}

function TokenRow({ token, now }: { token: Token; now: number }): ReactNode {
  const { id, name, role, scope, created, expires, revoked, session } = token;
  const revoke = api.useMutation('delete', '/api/v1/tokens/{id}');
  const isOwn = use(Caller)?.id === id;
  const isExpired = expires != null && expires <= now;
  const end = revoked ?? expires;
  const state = revoked != null ? 'Revoked' : isExpired ? 'Expired' : expires != null ? 'Valid until' : 'Valid';
  const isValid = revoked == null && !isExpired;
  return (
    <tr className={isValid ? undefined : 'muted'}>
      <td className="wrap">
        <Name>{name}</Name>{' '}
        <small className="muted time">
          {session ? 'session' : 'token'} {id}
          {isOwn && ', yours'}
        </small>
      </td>
      <td className="wrap">
        {capital(role)} {scope && <bdi className="muted">of {scope.join(', ')}</bdi>}
      </td>
      <td>
        <Time at={created} />
      </td>
      <td className="wrap">
        {state} {end != null && <Time at={end} />}
      </td>
      <td className="number">
        {isValid && (
          <Confirm
            verb="Revoke"
            title="Revoke this token?"
            action={() => revoke.mutateAsync({ params: { path: { id } } })}
          >
            <Name>{name}</Name> loses access at once. This cannot be undone.
            {isOwn && ' It is your own token, so you will be signed out.'}
            {isFleetAdmin(token) && <LastAdminWarning id={id} now={now} />}
          </Confirm>
        )}
      </td>
    </tr>
  );
}

/** Only the database's owner can make a token when no admin has one. */
function LastAdminWarning({ id, now }: { id: number; now: number }): ReactNode {
  const { data } = api.useQuery('get', '/api/v1/tokens', { params: { query: { limit: 1000 } } });
  const hasOther = data?.tokens.some(
    (token) => token.id !== id && isFleetAdmin(token) && token.revoked == null && (token.expires ?? Infinity) > now,
  );
  if (!data || hasOther) return null;
  return (
    <Notice tone="bad" role="alert">
      <strong>This is the last admin token.</strong> Without it no token can make another, and the operator must make
      one with the database’s password.
    </Notice>
  );
}

function isFleetAdmin({ role, scope, session }: Token): boolean {
  return role === 'admin' && !scope && !session;
}
