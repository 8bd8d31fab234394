import { createHash } from 'node:crypto';
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildAndDownload, button, enterToken, expect, region, signIn, test } from './support/fixtures';
import { splitFrames } from './support/frames';
import { readings } from './support/stack';

const REVIEW = 'Review what it discloses';

const formOf = (device: string) => device.replace('/devices/', '/export?device=');

test('an exported range discloses what its review said, and verifies offline', async ({ page, stack }) => {
  await signIn(page, stack, '/export', stack.newToken('auditor'));
  await page.getByLabel('Search by name or id').fill('cold-room-1');
  await region(page, 'Choose a device').getByRole('link', { name: 'cold-room-1' }).click();
  await page.getByLabel('First index').fill('10');
  await page.getByLabel('Last index').fill('99');
  for (const [typed, words] of [
    ['30-20', '“30-20” is neither an index'],
    ['200', 'nothing can be withheld at index 200'],
  ] as const) {
    await page.getByLabel('Withhold entries').fill(typed);
    await button(page, REVIEW).click();
    await expect(page.getByRole('alert')).toContainText(words);
  }
  await page.getByLabel('Withhold entries').fill('12, 20-22');
  await button(page, REVIEW).click();
  // Index 256 is the record that ends the range's epoch.
  const holds = 'Disclosed87 entries, at 10 to 11; 13 to 19; 23 to 99; 256Withheld4 entries, at 12; 20 to 22';
  await expect(region(page, 'Review')).toContainText(holds);

  const download = await buildAndDownload(page);
  expect(download.suggestedFilename()).toMatch(
    /^sealtrail-cold-room-1-indexes-10-to-99-some-withheld-export-\d+\.zip$/,
  );
  const bundle = await download.path();
  expect(JSON.parse(String(stack.run(['verify', bundle, '--json'])))).toMatchObject({
    verdicts: { verified: 90 },
    bundle: { withheld: 4 },
  });
  const record = page.getByRole('table', { name: 'Past exports' }).getByRole('row', { name: /cold-room-1/ });
  await expect(record).toContainText(holds);
  await expect(record).toContainText(createHash('sha256').update(readFileSync(bundle)).digest('hex'));

  await page.getByLabel('Withhold entries').fill('12, 20-40');
  await expect(page.getByRole('region', { name: /^(Export \d+|Review)$/ })).toHaveCount(0);
});

test('the bundle exported from a finding shows that finding offline', async ({ page, stack }) => {
  await signIn(page, stack, '/findings?kind=tampered');
  await page.getByRole('link', { name: /avr-pump/ }).click();
  await page.getByRole('link', { name: 'Export this part' }).click();
  await button(page, REVIEW).click();
  const download = await buildAndDownload(page);
  expect(String(stack.run(['verify', await download.path()], { status: 1 }))).toContain(
    'index 7 is not what the device signed',
  );
});

test('a bundle that holds more than its review says so before it is fetched', async ({ page, stack }) => {
  const device = await stack.provision('late');
  const frames = splitFrames(stack.sign('late', readings(9)));
  stack.send(Buffer.concat(frames.toSpliced(4, 2)));
  stack.settle('late', 1);
  await signIn(page, stack, `${formOf(device)}&last=9`);
  await button(page, REVIEW).click();
  await expect(region(page, 'Review')).toContainText('8 entries, at 0 to 3; 6 to 9');
  stack.send(Buffer.concat(frames));
  await button(page, 'Build this bundle').click();
  await expect(page.getByRole('alert')).toContainText('discloses 2 entries more than your review showed');
});

test('a pasted checkpoint outlasts a reload and Back, and backward times are told in the form’s words', async ({
  page,
  stack,
}) => {
  await signIn(
    page,
    stack,
    `${formOf(await stack.pathOf('cold-room-2'))}&since=2026-02-02T00:00:00Z&until=2026-01-01T00:00:00Z`,
  );
  await page.getByText('Add the other party’s checkpoint').click();
  await page.getByLabel('Checkpoint').fill('their note');
  await page.reload();
  await page.getByRole('link', { name: 'Overview' }).click();
  await expect(page.getByRole('heading', { name: 'Overview', level: 1 })).toBeVisible();
  await page.goBack();
  await expect(page.getByRole('textbox', { name: 'Checkpoint' })).toHaveValue('their note');
  await button(page, REVIEW).click();
  await expect(page.getByRole('alert')).toHaveText('“Received from” must be earlier than “Received before”.');
});

test('a build outlasts a reload, one that died says so, and a file goes only to who may still have it', async ({
  page,
  emptyStack: stack,
}) => {
  const device = await stack.provision('pump');
  stack.send(stack.sign('pump', readings(20)));
  stack.settle('pump');
  // A witness that hangs holds each build up.
  const witness = Number(readFileSync(join(stack.folder, 'witness-1.pid'), 'utf8'));
  const doomed = await stack.serve(() => '');
  const token = stack.newToken('exporter');
  process.kill(witness, 'SIGSTOP');
  try {
    const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' };
    await fetch(`${doomed.url}/api/v1${device}/export-jobs`, { method: 'POST', headers, body: '{"version":2}' });
    doomed.process.kill('SIGKILL');
    await signIn(page, stack, formOf(device), token);
    await button(page, REVIEW).click();
    await button(page, 'Build this bundle').click();
    await expect(region(page, 'Export 2')).toContainText('Building');
    await page.reload();
  } finally {
    process.kill(witness, 'SIGCONT');
  }
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    button(region(page, 'Export 2'), 'Download').click(),
  ]);
  stack.run(['verify', await download.path()]);
  await expect(page.getByRole('row', { name: /export 1,/ })).toContainText('No bundleIts backend stopped.', {
    timeout: 25_000,
  });

  let downloads = 0;
  page.on('download', () => downloads++);
  await page.route(
    '**/file',
    async (route) => {
      const response = await route.fetch();
      await button(page, 'Sign out').click();
      await route.fulfill({ response });
    },
    { times: 1 },
  );
  await button(region(page, 'Export 2'), 'Download').click();
  await enterToken(page, stack.newToken('reader'));
  await expect(region(page, 'Export 2')).toContainText('kept until');
  await expect(button(page, 'Download')).toHaveCount(0);
  expect(downloads).toBe(0);
});

test('the export form says what a bundle gives away, leaves out and cannot prove', async ({ page, emptyStack }) => {
  const stack = emptyStack;
  const earlier = await stack.provision('meter');
  stack.run(['provision', 'meter', '--key-out', 'new.key', '--scheme', 'lrsha', '--replaces', 'meter']);
  copyFileSync(join(stack.folder, 'new.key'), join(stack.folder, 'clone.key'));
  stack.send(Buffer.concat([stack.sign('new', 'open\n'), stack.sign('clone', 'shut\n')]));
  stack.settle('meter', 1);

  await signIn(page, stack, formOf(await stack.pathOf('meter')));
  await expect(page.getByText('A bundle gives this device’s key away.')).toBeVisible();
  await page.getByText('Add the other party’s checkpoint').click();
  await expect(page.getByText('That the bundle is complete rests on the witnesses')).toBeVisible();
  await page.getByRole('link', { name: 'Export the earlier unit' }).click();
  await expect(page).toHaveURL(stack.url + formOf(earlier));
  await expect(page.getByText('A bundle gives this device’s key away.')).toBeHidden();
});

test('a log that the ledger has lost a part of is exported only with that finding', async ({ page, emptyStack }) => {
  const stack = emptyStack;
  const path = await stack.provision('pump');
  stack.sendInParts('pump', stack.sign('pump', readings(20)), [0, 11]);
  stack.shell('psql "$DATABASE_URL" -c "DELETE FROM packs WHERE first > 10; DELETE FROM runs WHERE first > 10"');
  const mismatches = async () => (await stack.get<{ total: number }>('/findings?kind=ledger_mismatch')).total;
  await expect.poll(mismatches, { timeout: 40_000 }).toBeGreaterThan(0);

  await signIn(page, stack, formOf(path));
  await button(page, REVIEW).click();
  await expect(page.getByRole('alert')).toContainText('The ledger has lost or changed entries');
  await button(page, 'Export what is left, with the finding').click();
  const download = await buildAndDownload(page);
  expect(String(stack.run(['verify', await download.path()], { status: 1 }))).toContain('ledger_mismatch');
});
