// Signing in, roles, and a backend that is empty or gone.
import { button, enterToken, expect, region, signIn, targetRow, test } from './support/fixtures';

test('a shared link survives signing in, and the token stays out of URLs and local storage', async ({
  page,
  stack,
}) => {
  const urls: string[] = [];
  page.on('request', (request) => urls.push(request.url()));
  const response = await page.goto(`${stack.url}${await stack.pathOf('avr-pump')}?at=7`);
  expect(response?.headers()['content-security-policy']).toContain("default-src 'self'");
  await enterToken(page, 'not-a-token');
  await expect(page.getByRole('alert')).toContainText('does not know this token');
  await enterToken(page, stack.newToken('ingest'));
  await expect(page.getByRole('alert')).toContainText('can only upload');
  await enterToken(page, ` ${stack.token} `);
  await expect(targetRow(page)).toContainText(/^7Tampered/);
  expect(JSON.stringify([urls, page.url(), await page.context().storageState()])).not.toContain(stack.token);

  await page.getByRole('button', { name: 'Sign out' }).click();
  const signInHeading = page.getByRole('heading', { name: 'Sign in to Sealtrail' });
  await expect(signInHeading).toBeVisible();
  await page.reload();
  await expect(signInHeading).toBeVisible();
});

for (const [role, actions] of [
  ['reader', []],
  ['auditor', ['Declare compromised…', 'Export evidence', 'Withdraw…']],
  ['admin', ['Admin', 'Change state…', 'Declare compromised…', 'Export evidence', 'Withdraw…']],
] as const) {
  test(`the role ${role} sees only its own actions`, async ({ page, stack }) => {
    await signIn(page, stack, await stack.pathOf('field-laptop'), stack.newToken(role));
    await expect(page.getByText('Reported stolen')).toBeVisible();
    await expect(
      page.locator('a, button').filter({ hasText: /^(Admin|Change state|Declare|Export evidence|Withdraw)/ }),
    ).toHaveText([...actions]);
    await page.getByRole('link', { name: /^Findings/ }).click();
    await page
      .getByRole('link', { name: /door-lock/ })
      .first()
      .click();
    await expect(region(page, 'History')).toBeVisible();
    await expect(page.getByRole('button', { name: 'Acknowledge' })).toHaveCount(role === 'reader' ? 0 : 1);
    await page.getByRole('link', { name: 'Export', exact: true }).click();
    await expect(region(page, 'Past exports')).toBeVisible();
    await expect(region(page, 'Choose a device')).toHaveCount(role === 'reader' ? 0 : 1);
  });
}

test('an admin makes a token that works, is recorded, and signs its holder out once revoked', async ({
  page,
  stack,
}) => {
  await signIn(page, stack, '/admin');
  await page.getByRole('button', { name: 'New token…' }).click();
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Holder').fill('night shift');
  await dialog.getByRole('button', { name: 'Admin' }).click();
  await dialog.getByRole('button', { name: 'Create token' }).click();
  const secret = await dialog.locator('code').innerText();
  await dialog.getByRole('button', { name: 'Done' }).click();
  await expect(region(page, 'Who did what')).toContainText('Create token night shift');

  await page.getByRole('button', { name: 'Sign out' }).click();
  await enterToken(page, secret);
  await region(page, 'Tokens')
    .getByRole('row', { name: /night shift/ })
    .getByRole('button')
    .click();
  await dialog.getByRole('button', { name: 'Revoke' }).click();
  await expect(page.getByRole('alert')).toContainText('This token has been revoked.');
});

test('an address that leads nowhere says what to do', async ({ page, stack }) => {
  await signIn(page, stack, `/devices/${'0'.repeat(32)}`);
  await expect(page.getByRole('alert')).toContainText('is not registered here. Check the address');
  await page.goto(`${stack.url}${await stack.pathOf('linux-gateway')}/entries/45`);
  await expect(page.getByText('No entry stands at this index')).toBeVisible();
  await expect(region(page, 'Open findings at this index')).toContainText('10 entries are missing');
  for (const path of ['/nowhere', '/findings/abc', `${await stack.pathOf('linux-gateway')}/entries/abc`]) {
    await page.goto(stack.url + path);
    await expect(page.getByRole('heading', { name: 'No such page' })).toBeVisible();
  }
  await page.goto(`${stack.url}/devices/abc`);
  await expect(page.getByRole('alert')).toContainText('The address holds something that is no id.');
});

test('the API’s reference is readable without a token', async ({ page, stack }) => {
  await page.goto(`${stack.url}/api/v1/docs`);
  await page.getByText('Searches entries. Role: reader.').click();
  await expect(page.getByText('A part of the payload.')).toBeVisible();
});

test('a reader finds the reference, and its call to the feed answers', async ({ page, stack }) => {
  const token = stack.newToken('reader');
  await signIn(page, stack, '/', token);
  await page.goto(stack.url + (await page.getByRole('link', { name: 'API' }).getAttribute('href'))!);
  await button(page, 'Authorize').click();
  await page.locator('.modal-ux input').fill(token);
  await page.locator('.modal-ux input').press('Enter');
  await button(page, 'Close').click();
  await page.getByText(/^Entries as they are decided/).click();
  await button(page, 'Try it out').click();
  await button(page, 'Execute').click();
  await expect(page.locator('.request-url')).toContainText(/limit=10$/);
  await expect(page.locator('.live-responses-table')).toContainText('"position"');
});

test('a double click makes one token, Cancel makes none that works, and the last admin is warned', async ({
  page,
  emptyStack: stack,
}) => {
  await signIn(page, stack, '/admin');
  const dialog = page.getByRole('dialog');
  const rows = region(page, 'Tokens').getByRole('row');
  await button(page, 'New token…').click();
  await dialog.getByLabel('Holder').fill('twice');
  await dialog.getByLabel('Scope').fill('site=leeds\n');
  await button(dialog, 'Create token').dblclick({ delay: 100 });
  await button(dialog, 'Done').click();
  await expect(rows.filter({ hasText: 'twice' })).toHaveText([/Reader of site=leeds/]);

  await button(page, 'New token…').click();
  await dialog.getByLabel('Holder').fill('regretted');
  await page.route(
    '**/api/v1/tokens',
    async (route) => {
      await button(dialog, 'Cancel').click();
      await expect(dialog).toHaveCount(0);
      await route.continue();
    },
    { times: 1 },
  );
  await button(dialog, 'Create token').click();
  await expect(rows.filter({ hasText: 'regretted' })).toContainText('Revoked');

  await button(rows.filter({ hasText: 'yours' }), 'Revoke…').click();
  await expect(dialog.getByRole('alert')).toContainText('This is the last admin token.');
  stack.newToken('admin');
  await expect(dialog.getByRole('alert')).toBeHidden();
});
