// Single sign-on, against a real OpenID provider.
import { button, enterToken, expect, region, test, type Page } from './support/fixtures';
import { startSignOn } from './support/provider';

const continueTo = (page: Page) => page.getByRole('link', { name: 'Continue with single sign-on' }).click();

test('a person’s groups give the role and the scope, and the session spans tabs until sign-out', async ({
  page,
  context,
  stack,
}) => {
  await stack.provision('leeds-valve', '--label', 'site=leeds');
  const signOn = await startSignOn(stack);
  signOn.person = 'leeds';
  await page.goto(`${signOn.url}/devices?sort=name`);
  await continueTo(page);
  await expect(page).toHaveURL(`${signOn.url}/devices?sort=name`);
  await expect(page.getByRole('banner').first()).toContainText('leeds-user · auditor of site=leeds');
  await expect(page.locator('tbody tr')).toHaveText([/^leeds-valve/]);
  expect(await page.evaluate(() => document.cookie + JSON.stringify([sessionStorage, localStorage]))).not.toContain(
    'sealtrail',
  );

  const other = await context.newPage();
  await other.goto(`${signOn.url}/findings`);
  await expect(other.getByRole('heading', { name: 'Findings' })).toBeVisible();
  const cookie = (await context.cookies()).find(({ name }) => name === 'sealtrail-session')!;
  await button(other, 'Sign out').click();
  await expect(page.getByRole('alert')).toContainText('Your session has ended.');
  await context.addCookies([cookie]);
  await page.reload();
  await enterToken(page, stack.token);
  await page.getByRole('link', { name: 'Admin' }).click();
  await page.getByLabel('Who, by their whole name').fill('leeds-user');
  await expect(region(page, 'Who did what').locator('tbody tr')).toHaveText([/Sign out/, /Sign in/]);
  signOn.stop();
});

test('another site can do nothing with a session, and a session ends at its time', async ({ page, context, stack }) => {
  const signOn = await startSignOn(stack, '15s');
  signOn.person = 'admin';
  await page.goto(`${signOn.url}/admin`);
  await continueTo(page);
  await expect(region(page, 'Tokens')).toContainText(/admin-user session \d+, yours/);
  const cookie = (await context.cookies()).find(({ name }) => name === 'sealtrail-session')!;
  expect(cookie).toMatchObject({ httpOnly: true, sameSite: 'Strict' });

  // Another port is the same site to a cookie, so the browser does send it from there.
  const elsewhere = await context.newPage();
  await elsewhere.goto(`${signOn.issuer}/elsewhere`);
  const answered = elsewhere.waitForResponse(`${signOn.url}/api/v1/tokens`);
  const withHeader = await elsewhere.evaluate(async (url) => {
    const call = { method: 'POST', credentials: 'include', body: '{"name":"intruder","role":"admin"}' } as const;
    await fetch(url, { ...call, mode: 'no-cors' }).catch(() => undefined);
    const headers = { 'X-Sealtrail-Console': '1', 'Content-Type': 'application/json' };
    return fetch(url, { ...call, headers }).then(
      () => 'sent',
      () => 'blocked',
    );
  }, `${signOn.url}/api/v1/tokens`);
  expect([(await answered).status(), withHeader]).toEqual([401, 'blocked']);
  expect(String(stack.run(['token', 'list']))).not.toContain('intruder');

  await expect(page.getByRole('alert')).toContainText('Your session has ended.');
  const headers = { Cookie: `${cookie.name}=${cookie.value}`, 'X-Sealtrail-Console': '1' };
  expect((await fetch(`${signOn.url}/api/v1/whoami`, { headers })).status).toBe(401);
  signOn.stop();
});

test('a sign-in that fails says why, and is recorded', async ({ page, stack }) => {
  const signOn = await startSignOn(stack);
  const failsWith = (words: string) => expect(page.getByRole('alert')).toContainText(words);
  await page.goto(signOn.url);
  await continueTo(page);
  await failsWith('did not sign you in');
  signOn.person = 'guest';
  await continueTo(page);
  await failsWith('You are in no group');
  await page.goto(`${signOn.url}/api/v1/sign-in/callback?state=made-up&code=stolen`);
  await failsWith('began in another browser');
  signOn.stop();
  await continueTo(page);
  await failsWith('could not be reached');
  await enterToken(page, stack.token);
  await expect(button(page, 'Sign out')).toBeVisible();
  await page.goto(`${signOn.url}/admin?action=failed sign-in`);
  await expect(region(page, 'Who did what')).toContainText('guest-user is in no listed group');
});
