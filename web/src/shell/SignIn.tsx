import { useMutation, useQuery } from '@tanstack/react-query';
import { useEffect, useState, type ReactNode } from 'react';
import { api, body, client } from '../api/client';
import { session } from '../api/session';
import { useView } from '../lib/view';
import { ROOT } from '../lib/root';
import { Field, Form } from '../ui/controls';
import { Notice } from '../ui/layout';
import { Refusal } from '../ui/states';

/** By the backend's word for each. A link can choose among them, and cannot put text of its own here. */
const FAILURES = new Map([
  [
    'provider',
    'The identity provider could not be reached, or its answer did not hold. If it goes on, tell the operator.',
  ],
  ['expired', 'That sign-in took too long, or began in another browser. Try again.'],
  ['denied', 'The identity provider did not sign you in.'],
  ['no_group', 'You are in no group that may use Sealtrail. Ask an admin.'],
]);

/** Takes up a session that began in any tab. Gives whether that is still being asked. */
function useCookie(): boolean {
  const person = useQuery({
    queryKey: ['person'],
    queryFn: () => body(client.GET('/api/v1/whoami')),
    refetchInterval: false,
  });
  useEffect(() => {
    if (person.data) session.set({ hasCookie: true });
  }, [person.data]);
  return !person.errorUpdateCount;
}

function startAddress(): string {
  const page = new URL(location.href);
  page.searchParams.delete('sign_in_failed');
  const path = page.pathname.slice(ROOT.length - 1);
  return `${ROOT}api/v1/sign-in/start?page=${encodeURIComponent(path + page.search)}`;
}

async function signIn(secret: string): Promise<void> {
  if (!/^[!-~]+$/.test(secret)) throw new Error('A token has no spaces or special characters. Copy it again.');
  const token = await body(client.GET('/api/v1/whoami', { headers: { Authorization: `Bearer ${secret}` } }));
  if (token.role === 'ingest')
    throw new Error('This token can only upload entries. Ask an admin for a reader’s token.');
  if (token.role === 'witness')
    throw new Error('This token can only read the ledger. Ask an admin for a reader’s token.');
  if (token.role === 'provisioner')
    throw new Error('This token can only register devices. Ask an admin for a reader’s token.');
  session.set({ secret });
}

export function SignIn({ refusal }: { refusal?: string }): ReactNode {
  const [secret, setSecret] = useState('');
  const attempt = useMutation({ mutationFn: signIn });
  const ways = api.useQuery('get', '/api/v1/sign-in', {}, { refetchInterval: false });
  const hasProvider = ways.data?.single_sign_on;
  const view = useView();
  const notice = refusal ?? FAILURES.get(view.text('sign_in_failed'));
  const isAsking = useCookie();
  if (isAsking || !ways.isFetched) return null;
  return (
    <main className="sign-in">
      <Form className="card card-body" onSubmit={() => attempt.mutate(secret.trim())}>
        <img src={`${ROOT}favicon.svg`} alt="" width={36} height={36} />
        <h1>Sign in to Sealtrail</h1>
        {notice && attempt.isIdle && (
          <Notice tone="warn" role="alert">
            {notice}
          </Notice>
        )}
        {hasProvider && (
          <>
            <a className="button primary" href={startAddress()}>
              Continue with single sign-on
            </a>
            <p className="muted">Or use a token:</p>
          </>
        )}
        <Field
          label="Token"
          type="password"
          hint="An admin makes one on the Admin page. It is kept in this tab until you sign out."
          required
          autoFocus={!hasProvider}
          value={secret}
          onChange={setSecret}
        />
        <Refusal error={attempt.error} />
        <button className={hasProvider ? undefined : 'primary'} disabled={attempt.isPending}>
          Sign in
        </button>
      </Form>
    </main>
  );
}
