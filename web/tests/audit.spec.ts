// An auditor's work, from the overview to a file that verifies.
import { button, expect, logRows, region, signIn, targetRow, test } from './support/fixtures';
import { splitFrames, withAltered } from './support/frames';
import { readings } from './support/stack';

test('the overview lists the devices worst first, and leads to the altered entry', async ({ page, stack }) => {
  await signIn(page, stack, '/');
  const rows = region(page, 'Needs attention, worst first').getByRole('listitem');
  await expect(rows).toContainText([/^field-laptopCompromised/, /Fork/, /Tampered/, /Missing/, /^tank-levelSilent/]);
  await expect(region(page, 'Silent devices')).toContainText('tank-level');
  await expect(page.getByText('The ComCs are not on secure hardware.')).toBeVisible();

  await rows.filter({ hasText: 'avr-pump' }).getByRole('link', { name: 'Tampered' }).click();
  await page.getByRole('link', { name: /Tampered.*avr-pump/ }).click();
  await expect(page.getByText('What is stored at index 7 is not what the device signed.').first()).toBeVisible();
  await page.getByRole('link', { name: 'Open the entry' }).click();
  await expect(page.getByRole('group', { name: 'Payload', exact: true })).toHaveText('A0 = 4999 mV');
  await expect(region(page, 'Chain of evidence').getByRole('listitem').first()).toContainText('SignatureFails');
});

test('a tampered entry stands beside the genuine one, with the difference marked', async ({ page, stack }) => {
  await signIn(page, stack, `${await stack.pathOf('flow-meter')}/entries/33`);
  const [altered, genuine] = [
    page.getByRole('group', { name: 'Altered copy' }),
    page.getByRole('group', { name: 'Genuine entry' }),
  ];
  await expect(altered.locator('mark')).toHaveText(['11', '0']);
  await expect(genuine.locator('mark')).toHaveText(['22', '6']);
  await page.getByRole('button', { name: 'Hex' }).click();
  await expect(altered.locator('mark')).toHaveText(['31', '31', '30']);

  await page.getByLabel('Copy at this index').selectOption({ label: 'Copy 1 of 2: Verified' });
  await expect(region(page, 'Chain of evidence').getByRole('listitem')).toContainText([
    'SignatureHolds',
    'Certificate of share 1Holds',
    'Certificate of share 2Holds',
    'Certificate of share 3Holds',
    'Ledger proofHolds',
  ]);
});

test('a false commitment names the ComC that lied, and clears the device', async ({ page, stack }) => {
  await signIn(page, stack, '/comcs');
  const replica = (name: RegExp) => region(page, 'Share 2').getByRole('row', { name });
  await expect(replica(/^2b /)).toContainText('None');
  await replica(/^2a /).getByRole('link', { name: '1 open' }).click();
  await page.getByRole('link', { name: /False commitment.*linux-gateway/ }).click();
  await expect(page.getByText(/agree with ComC 2b, which points at ComC 2a/)).toBeVisible();
  await expect(page.getByText('It says nothing against the device or its entries.')).toBeVisible();
  await page.getByRole('link', { name: 'Show in the log' }).click();
  await expect(targetRow(page)).toContainText(/^\d+Verified/);
  await expect(targetRow(page).getByRole('img', { name: 'False commitment' })).toBeVisible();
});

test('acknowledging a finding adds to its history, and changes no verdict', async ({ page, stack }) => {
  const device = await stack.provision('boiler');
  stack.send(withAltered(stack.sign('boiler', readings(5)), 3));
  stack.settle('boiler', 1);
  await signIn(page, stack, device, stack.newToken('auditor'));
  await region(page, 'Open findings').getByRole('link').click();
  await page.getByLabel('Note').fill('x'.repeat(4002));
  await expect(page.getByRole('alert')).toHaveText('This is 2 characters over the limit of 4,000.');
  await expect(button(page, 'Add note')).toBeDisabled();
  await page.getByLabel('Note').fill('Asked the <b>vendor</b>');
  await button(page, 'Add note').dblclick();
  await expect(page.getByLabel('Note')).toBeEmpty();
  await page.getByRole('button', { name: 'Acknowledge' }).click();
  await expect(region(page, 'History').getByRole('listitem')).toContainText([
    /^Opened/,
    /^Noted by the auditor.*Asked the <b>vendor<\/b>$/,
    /^Acknowledged by the auditor/,
  ]);
  await expect(page.getByText('Acknowledged.', { exact: true })).toBeFocused();
  await expect(region(page, 'Details')).toContainText('Open, acknowledged by the auditor');
  await page.getByRole('link', { name: 'Show in the log' }).click();
  await expect(targetRow(page)).toContainText(/^3Tampered/);
});

test('a compromise is previewed, declared from an index, and withdrawn', async ({ page, stack }) => {
  const device = await stack.provision('turnstile');
  stack.send(stack.sign('turnstile', readings(12)));
  stack.settle('turnstile');
  await signIn(page, stack, device, stack.newToken('auditor'));
  await page.getByRole('button', { name: 'Declare compromised…' }).click();
  const dialog = page.getByRole('dialog');
  const [preview, confirm] = [
    dialog.getByRole('button', { name: 'Show what it affects' }),
    dialog.getByRole('button', { name: 'Declare compromised' }),
  ];
  await dialog.getByLabel('First index in doubt').fill('3');
  await preview.click();
  await expect(dialog.getByRole('status')).toContainText('10 verified entries, at indexes 3 to 12');
  await dialog.getByLabel('First index in doubt').fill('9');
  await expect(confirm).toBeDisabled();
  await preview.click();
  await expect(dialog.getByRole('status')).toContainText('4 verified entries, at indexes 9 to 12');
  stack.settle('turnstile');

  await confirm.dblclick();
  await expect(page.getByText('Declared compromised from index 9')).toHaveCount(1);
  await expect(logRows(page)).toContainText([/^8Verified/, /^9After compromise/]);
  stack.settle('turnstile', 1);
  stack.shell(
    'cp "$SEALTRAIL_TRUST" own.json; sealtrail declarations | SEALTRAIL_TRUST=own.json sealtrail trust import-declarations -',
  );

  await page.getByRole('button', { name: 'Withdraw…' }).click();
  await dialog.getByRole('button', { name: 'Withdraw' }).click();
  await expect(logRows(page)).toContainText([/^8Verified/, /^9Verified/]);
  stack.settle('turnstile');
  // In a trust file, the declaration holds whatever the database says.
  stack.run(['audit', 'turnstile', '--trust', 'own.json'], { status: 1 });
});

test('a compromise from a local time goes by arrival, and not by the device’s clock', async ({ page, stack }) => {
  const device = await stack.provision('late-sender');
  const frames = splitFrames(stack.sign('late-sender', readings(10)));
  stack.send(Buffer.concat(frames.slice(0, 6)));
  // By the device's clock, every entry is older than this.
  const second = Math.ceil(Date.now() / 1000 + 0.01) * 1000;
  await signIn(page, stack, device);
  await expect.poll(Date.now).toBeGreaterThan(second);
  stack.send(Buffer.concat(frames.slice(6)));
  stack.settle('late-sender');

  await page.getByRole('button', { name: 'Local' }).click();
  await page.getByRole('button', { name: 'Declare compromised…' }).click();
  await page.getByRole('button', { name: 'From a time' }).click();
  const inKolkata = new Date(second + 330 * 60_000).toISOString().slice(0, 19);
  await page.getByLabel('Received from (local)').fill('2999-01-01T00:00');
  await button(page, 'Show what it affects').click();
  await expect(page.getByRole('alert')).toContainText('That time is in the future.');
  await page.getByLabel('Received from (local)').fill(inKolkata.replace(/:00$/, ''));
  await page.getByRole('button', { name: 'Show what it affects' }).click();
  await expect(page.getByRole('dialog').getByRole('status')).toContainText('5 verified entries, at indexes 6 to 10');
  await button(page, 'Declare compromised').click();
  await expect(page.getByText(`all that was received from ${inKolkata.replace('T', ' ')} UTC+05:30 on`)).toBeVisible();
});

test('a saved checkpoint is one that an audit accepts', async ({ page, stack }) => {
  await signIn(page, stack, '/');
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'Save checkpoint' }).click(),
  ]);
  expect(String(stack.run(['audit', 'cold-room-2', '--checkpoint', await download.path()]))).toContain('verified');
});
