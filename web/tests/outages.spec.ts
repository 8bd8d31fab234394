// A stack that is empty, partly away, damaged or gone. Each test has its own.
import { button, expect, logRows, region, signIn, test } from './support/fixtures';
import { freePort, readings } from './support/stack';

test('an empty install shows commands that add the first device, and a lost backend is announced', async ({
  page,
  emptyStack: stack,
}) => {
  await signIn(page, stack, '/');
  const card = region(page, 'Add the first device');
  const commands = card.locator('.copyable code');
  await expect(commands).toHaveCount(3);
  const [load, provision, send] = await commands.allInnerTexts();
  const asNewcomer = (command?: string) => stack.shell(`unset \${!SEALTRAIL@}; ${load}; ${command}`);
  asNewcomer(provision);
  await expect(region(page, 'Devices')).toContainText('Not heard yet 1');
  await expect(card).toBeVisible();
  asNewcomer(send);
  await expect(region(page, 'Entries')).toContainText('Verified 2');
  await expect(card).toBeHidden();
  await stack.stop();
  await expect(page.getByRole('alert')).toContainText('The console has lost the backend.');
});

test('with a share away, entries are nowhere shown as verified, and the ComCs page says why', async ({
  page,
  emptyStack: stack,
}) => {
  const device = await stack.provision('waiting');
  for (const name of ['1a', '1b']) await stack.stopComc(name);
  stack.send(stack.sign('waiting', readings(2)));
  await signIn(page, stack, device);
  await expect(logRows(page)).toHaveText([/^0Pending/, /^1Pending/, /^2Pending/]);
  await expect(page.getByRole('img', { name: 'No stretch is wholly verified' })).toBeVisible();
  await page.getByRole('link', { name: '2', exact: true }).click();
  await expect(region(page, 'Chain of evidence')).toContainText('SignatureWaiting');
  await expect(page.getByRole('main')).not.toContainText(/Verified|Holds/);
  await page.getByRole('link', { name: 'Overview' }).click();
  await expect(page.getByRole('complementary', { name: 'Outages' })).toContainText('No ComC of share 1 answers.');
  await expect(region(page, 'Pending backlog')).toContainText('3 entries not checked yet');
  await page.getByRole('link', { name: 'ComCs', exact: true }).click();
  await expect(region(page, 'Share 1')).toContainText('0 of 2 answering');
});

test('rows deleted from the database show as a gap, and as a ledger mismatch of that device', async ({
  page,
  emptyStack: stack,
}) => {
  const device = await stack.provision('pump');
  stack.sendInParts('pump', stack.sign('pump', readings(9)), [0, 4, 5]);
  stack.shell('psql "$DATABASE_URL" -c "DELETE FROM packs WHERE first = 4; DELETE FROM runs WHERE first = 4"');
  await signIn(page, stack, device);
  await expect(logRows(page)).toContainText([/^3Verified/, /^4(No entry|Missing)/, /^5Verified/]);

  const mismatches = async () => (await stack.get<{ total: number }>('/findings?kind=ledger_mismatch')).total;
  await expect.poll(mismatches, { timeout: 40_000 }).toBe(1);
  await page.getByRole('link', { name: 'Overview' }).click();
  await expect(page.getByText('The ledger is damaged')).toBeVisible();
  await page.getByRole('link', { name: /Ledger mismatch.*pump/ }).click();
  await expect(region(page, 'Details')).toContainText('pump');
  await expect(region(page, 'Details')).not.toContainText('Place');
  await expect(page.getByText('Entries or records of this device')).toBeVisible();
});

test('damage to the tree shows as a ledger mismatch that has no device', async ({ page, emptyStack: stack }) => {
  await stack.provision('pump');
  stack.send(stack.sign('pump', readings(9)));
  stack.settle('pump');
  stack.shell('psql "$DATABASE_URL" -c "DELETE FROM tree"');
  const mismatches = async () => (await stack.get<{ total: number }>('/findings?kind=ledger_mismatch')).total;
  await expect.poll(mismatches, { timeout: 40_000 }).toBe(1);
  await signIn(page, stack, '/');
  await expect(page.getByText('The ledger is damaged')).toBeVisible();
  await page.getByRole('link', { name: /Ledger mismatch.*The whole ledger/ }).click();
  await expect(region(page, 'Details')).toContainText('None: it concerns the whole ledger');
  await expect(page.getByRole('link', { name: 'Show in the log' })).toBeHidden();
});

test('a replica, a witness and a sink that are away show on every page', async ({ page, emptyStack: stack }) => {
  const device = await stack.provision('pump');
  stack.send(stack.sign('pump', readings(2)));
  stack.settle('pump');
  await signIn(page, stack, '/');
  await expect(page.getByText('No device needs attention.')).toBeVisible();
  await page.goto(stack.url + device);
  await button(page, 'Ask the witnesses').click();
  await expect(region(page, 'Completeness').getByRole('status')).toContainText('hold the same 3 entries');

  const closed = await freePort();
  const { url } = await stack.serve(
    () => `[[sinks]]\nname = "soc"\ntype = "syslog"\nurl = "tcp://127.0.0.1:${closed}"`,
  );
  await stack.stopComc('2a');
  stack.kill('witness-1.pid');
  await signIn(page, { url, token: stack.newToken('reader') }, '/');
  const outages = page.getByRole('complementary', { name: 'Outages' });
  await expect(outages.getByRole('paragraph')).toHaveText([
    /2a does not answer/,
    /^Witness 1 of/,
    /^The sink “soc” cannot deliver/,
  ]);
  await expect(page.getByRole('main')).not.toContainText('No device needs attention');
  await expect(outages).not.toContainText('127.0.0.1');
  await page.goto(url + device);
  await expect(outages).toBeVisible();
  await button(page, 'Ask the witnesses').click();
  await expect(page.getByRole('table', { name: 'Witnesses' })).toContainText('No answer');
});
