// An auditor's work, from the overview to a file that verifies.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, logRows, region, signIn, targetRow, test } from './support/fixtures';
import { alter, PAYLOAD_AT, splitFrames } from './support/frames';
import { readings } from './support/stack';

test('the overview lists the findings worst first, and leads to the altered entry', async ({ page, stack }) => {
  await signIn(page, stack, '/');
  const findings = region(page, 'Open findings, worst first').getByRole('listitem');
  await expect(findings).toContainText([/^Fork/, /^False restart/, /^Tampered/, /^Missing/, /^False commitment/]);
  await expect(region(page, 'Silent devices')).toContainText('tank-level');
  await expect(page.getByText('The ComCs are not on secure hardware.')).toBeVisible();

  await findings.filter({ hasText: /Tampered.*avr-pump/ }).click();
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
  const replicas = region(page, 'Share 2').getByRole('row');
  await expect(replicas.filter({ hasText: /^\S*2b/ })).toContainText('None');
  await replicas
    .filter({ hasText: /^\S*2a/ })
    .getByRole('link', { name: '1 open' })
    .click();
  await page.getByRole('link', { name: /False commitment.*linux-gateway/ }).click();
  await expect(page.getByText(/agree with ComC 2b, which points at ComC 2a/)).toBeVisible();
  await expect(page.getByText('It says nothing against the device or its entries.')).toBeVisible();
  await page.getByRole('link', { name: 'Show in the log' }).click();
  await expect(targetRow(page)).toContainText(/^\d+Verified/);
  await expect(targetRow(page).getByRole('img', { name: 'False commitment' })).toBeVisible();
});

test('acknowledging a finding adds to its history, and changes no verdict', async ({ page, stack }) => {
  const device = await stack.provision('boiler');
  const frames = splitFrames(stack.sign('boiler', readings(5)));
  stack.send(
    Buffer.concat(
      frames.with(
        3,
        alter(frames[3]!, (frame) => frame.write('R', PAYLOAD_AT)),
      ),
    ),
  );
  stack.settle('boiler', 1);
  await signIn(page, stack, device, stack.newToken('auditor'));
  await region(page, 'Open findings').getByRole('link').click();
  await page.getByLabel('Note').fill('Asked the <b>vendor</b>');
  await page.getByRole('button', { name: 'Add note' }).click();
  await expect(page.getByLabel('Note')).toBeEmpty();
  await page.getByRole('button', { name: 'Acknowledge' }).click();
  await expect(region(page, 'History').getByRole('listitem')).toContainText([
    /^Opened/,
    /^Noted by the auditor.*Asked the <b>vendor<\/b>$/,
    /^Acknowledged by the auditor/,
  ]);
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

  await confirm.click();
  await expect(page.getByText('Declared compromised from index 9')).toBeVisible();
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
  await page.getByLabel('Received from (local)').fill(inKolkata.replace(/:00$/, ''));
  await page.getByRole('button', { name: 'Show what it affects' }).click();
  await expect(page.getByRole('dialog').getByRole('status')).toContainText('5 verified entries, at indexes 6 to 10');
});

test('an exported range verifies offline, without the payloads that were withheld', async ({ page, stack }) => {
  await signIn(page, stack, '/export', stack.newToken('auditor'));
  await page.getByLabel('Search by name or id').fill('cold-room-1');
  await region(page, 'Choose a device').getByRole('link', { name: 'cold-room-1' }).click();
  await page.getByLabel('First index').fill('10');
  await page.getByLabel('Last index').fill('99');
  await page.getByLabel('Withhold entries').fill('30-20');
  await page.getByRole('button', { name: 'Build and download' }).click();
  await expect(page.getByRole('alert')).toContainText('“30-20” is neither an index');

  await page.getByLabel('Withhold entries').fill('12, 20-22');
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'Build and download' }).click(),
  ]);
  const bundle = join(stack.folder, download.suggestedFilename());
  await download.saveAs(bundle);
  expect(JSON.parse(String(stack.run(['verify', bundle, '--json'])))).toMatchObject({
    verdicts: { verified: 90 },
    bundle: { withheld: 4 },
  });

  const record = page.getByRole('table', { name: 'Past exports' }).getByRole('row', { name: /cold-room-1/ });
  await expect(record).toContainText('Indexes 10 to 99withholding index 12; indexes 20 to 22');
  await expect(record).toContainText(createHash('sha256').update(readFileSync(bundle)).digest('hex'));
});

test('the bundle exported from a finding shows that finding offline', async ({ page, stack }) => {
  await signIn(page, stack, '/findings?kind=tampered');
  await page.getByRole('link', { name: /avr-pump/ }).click();
  await page.getByRole('link', { name: 'Export this part' }).click();
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'Build and download' }).click(),
  ]);
  expect(String(stack.run(['verify', await download.path()], { status: 1 }))).toContain(
    'index 7 is not what the device signed',
  );
});

test('a saved checkpoint is one that an audit accepts', async ({ page, stack }) => {
  await signIn(page, stack, '/');
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'Save checkpoint' }).click(),
  ]);
  expect(String(stack.run(['audit', 'cold-room-2', '--checkpoint', await download.path()]))).toContain('verified');
});
