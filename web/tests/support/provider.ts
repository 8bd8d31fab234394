// An identity provider at which everybody is who the test says.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import Provider from 'oidc-provider';
import { freePort, type Stack } from './stack';

const GROUPS: Record<string, string[]> = {
  admin: ['staff', 'log-admins'],
  leeds: ['leeds-auditors'],
  guest: ['guests'],
};

export interface SignOn {
  /** The backend that trusts the provider. */
  url: string;
  /** It also serves an empty page at `/elsewhere`, which stands for any other site. */
  issuer: string;
  /** Who signs in next. With none, the provider says no. */
  person?: string;
  stop: () => void;
}

export async function startSignOn(stack: Stack, session = '8h'): Promise<SignOn> {
  const port = await freePort();
  const issuer = `http://127.0.0.1:${port}`;
  const { url } = await stack.serve(
    (own) => `
    [oidc]
    issuer = "${issuer}"
    client_id = "sealtrail"
    console_url = "${own}"
    session = "${session}"
    groups = [
      { name = "log-admins", role = "admin" },
      { name = "leeds-auditors", role = "auditor", scope = ["site=leeds"] },
    ]`,
  );
  const provider = new Provider(issuer, {
    clients: [
      { client_id: 'sealtrail', token_endpoint_auth_method: 'none', redirect_uris: [`${url}/api/v1/sign-in/callback`] },
    ],
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } },
    claims: { profile: ['preferred_username', 'groups'], email: ['email'] },
    cookies: { keys: ['test key'] },
    ttl: { AccessToken: 60, Grant: 60, IdToken: 60, Interaction: 60, Session: 60 },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, preferred_username: `${sub}-user`, groups: GROUPS[sub] }),
    }),
  });
  const interact = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const accountId = signOn.person;
    if (!accountId) return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId: 'sealtrail' });
    grant.addOIDCScope('openid profile email');
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  };
  const standard = provider.callback();
  const server = createServer((request, response) => {
    if (request.url === '/elsewhere') response.end();
    else void (request.url?.startsWith('/interaction/') ? interact : standard)(request, response);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const signOn: SignOn = { url, issuer, stop: () => server.close().closeAllConnections() };
  return signOn;
}
