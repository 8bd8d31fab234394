// States that must not look better than they are.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Comc } from '../src/api/types';
import { button, expect, logRows, region, signIn, test } from './support/fixtures';
import { alter, PAYLOAD_AT, splitFrames, withAltered } from './support/frames';
import { readings } from './support/stack';

test('the strip reaches altered entries at the log’s end', async ({ page, stack }) => {
  const device = await stack.provision('tail-end');
  stack.send(withAltered(stack.sign('tail-end', readings(50)), 49, 50));
  stack.settle('tail-end', 1);
  await signIn(page, stack, device);
  await expect(page.getByText('Indexes 0 to 50')).toBeVisible();
  await expect(button(page, 'Tampered at index 49')).toBeVisible();
});

test('a replacement is not in order while its predecessor is not, and each names the other', async ({
  page,
  stack,
}) => {
  await stack.provision('swapped');
  stack.send(withAltered(stack.sign('swapped', readings(5)), 3));
  stack.run(['provision', 'swapped', '--key-out', 'swapped-2.key', '--replaces', 'swapped']);
  stack.send(stack.sign('swapped-2', readings(2)));
  stack.settle('swapped', 1);
  await signIn(page, stack, '/devices?search=swapped');
  await expect(page.locator('tbody tr')).toHaveText([
    /^swapped \(replaced unit \w{8}\).*Has findings/,
    /^swapped\s*Earlier unit at fault/,
  ]);
  await page.getByRole('link', { name: 'swapped', exact: true }).click();
  await page.getByRole('link', { name: 'Open the earlier unit' }).click();
  await expect(region(page, 'Open findings')).toContainText('Tampered');
  await page.getByRole('link', { name: 'its successor' }).click();
  await expect(page).toHaveURL(stack.url + (await stack.pathOf('swapped')));
});

test('a compromise’s preview names the gaps that it opens, and a searched log shows it at once', async ({
  page,
  stack,
}) => {
  const device = await stack.provision('restarted', '--epoch-length', '256');
  stack.send(Buffer.concat([stack.sign('restarted', readings(3)), stack.sign('restarted', 'after the restart\n')]));
  stack.settle('restarted');
  await signIn(page, stack, `${device}?text=after`);
  await expect(logRows(page)).toHaveText([/^257Verified/]);
  await button(page, 'Declare compromised…').click();
  await page.getByLabel('First index in doubt').fill('3');
  await button(page, 'Show what it affects').click();
  await expect(page.getByRole('dialog')).toContainText('It also opens 1 “Missing” finding, at 4 to 255.');
  await button(page, 'Declare compromised').click();
  await expect(region(page, 'Open findings')).toContainText(
    /missing at indexes 4 to 255.*A declaration of compromise covers/,
  );
  await expect(logRows(page)).toHaveText([/^257After compromise/]);
  // Somebody else withdraws it.
  const { id } = (await stack.get<{ id: number }[]>(`/compromises?device=${device.slice(-32)}`))[0]!;
  await fetch(`${stack.url}/api/v1/compromises/${id}`, {
    method: 'DELETE',
    headers: { Authorization: `Bearer ${stack.token}` },
  });
  await expect(logRows(page)).toHaveText([/^257Verified/]);
});

test('a difference is marked and in view, far along a line and among bytes that are not text', async ({
  page,
  stack,
}) => {
  const device = await stack.provision('differing');
  copyFileSync(join(stack.folder, 'differing.key'), join(stack.folder, 'differing-clone.key'));
  const long = (word: string) => `${'valve steady '.repeat(3000)}${word}\n`;
  const frames = splitFrames(
    stack.sign('differing', Buffer.concat([Buffer.from(long('open')), Buffer.from([0x41, 0x20, 0xfe, 0x0a])])),
  );
  const changeBoth = (frame: Buffer) => frame.set([0x42, 0x20, 0xff], PAYLOAD_AT);
  stack.send(Buffer.concat([...frames, alter(frames[2]!, changeBoth), stack.sign('differing-clone', long('shut'))]));
  stack.settle('differing', 1);
  await signIn(page, stack, `${device}/entries/1`);
  const marks = page.getByRole('group', { name: 'Payload', exact: true }).locator('mark');
  await expect(marks).toHaveCount(2);
  for (const mark of await marks.all()) await expect(mark).toBeInViewport();
  await page.goto(`${stack.url}${device}/entries/2`);
  await expect(marks).toHaveText(['42', 'ff', '41', 'fe']);
});

test('a noisy device hides no other, and silent devices are counted alike', async ({ page, emptyStack: stack }) => {
  await stack.provision('noisy', '--heartbeat', '1s');
  await stack.provision('other');
  const stolen = await stack.provision('stolen');
  stack.send(withAltered(stack.sign('other', readings(3)), 2));
  stack.send(withAltered(stack.sign('noisy', readings(60)), ...Array.from({ length: 20 }, (_, at) => 2 * at + 2)));
  const headers = { Authorization: `Bearer ${stack.token}`, 'Content-Type': 'application/json' };
  await fetch(`${stack.url}/api/v1${stolen}/compromises`, { method: 'POST', headers, body: '{"from_index":0}' });
  await signIn(page, stack, '/');
  await expect(region(page, 'Needs attention, worst first').getByRole('listitem')).toHaveText(
    ['stolenCompromised', 'noisyTampered × 20Silent', 'otherTampered'],
    { timeout: 40_000 },
  );
  await expect(region(page, 'Devices')).toContainText('Silent 1');
  await expect(region(page, 'Silent devices').getByRole('listitem')).toHaveCount(1);
});

test('a fork of a fixed key puts every entry in doubt', async ({ page, stack }) => {
  const device = await stack.provision('one-key', '--scheme', 'lrsha');
  copyFileSync(join(stack.folder, 'one-key.key'), join(stack.folder, 'one-key-clone.key'));
  stack.send(Buffer.concat([stack.sign('one-key', 'open\n'), stack.sign('one-key-clone', 'shut\n')]));
  stack.settle('one-key', 1);
  await signIn(page, stack, device);
  await expect(logRows(page)).toHaveText(Array<RegExp>(4).fill(/^[01]After compromise.*Fork/));
  await region(page, 'Open findings').getByRole('link').click();
  await expect(page.getByText('a fork gives that key away')).toBeVisible();
});

test('each cause of a false commitment accuses whom it can, and burnt shares are shown', async ({
  page,
  emptyStack: stack,
}) => {
  const device = await stack.provision('pump');
  await stack.breachComc('1a', 'bad-certificate');
  await stack.breachComc('2a', 'bad-proof');
  // With no replica, the liars are sure to be asked.
  for (const name of ['1b', '2b']) await stack.stopComc(name);
  stack.send(stack.sign('pump', readings(3)));
  await signIn(page, stack, '/findings?kind=false_commitment');
  await expect(page.getByRole('link', { name: /ComC \S*2a certified an answer with a false proof/ })).toBeVisible();
  await page.getByRole('link', { name: /An answer from ComC \S*1a .* had no valid certificate/ }).click();
  await expect(page.getByText('It does not accuse the enclave itself.')).toBeVisible();

  stack.run(['trust', 'burn', '2']);
  await page.goto(stack.url + device);
  await expect(page.getByText('Its verdicts stand on 2 of 3 shares.')).toBeVisible();
  await page.goto(`${stack.url}/comcs`);
  await expect(region(page, 'Share 2')).toContainText('Burnt: its keys may be known');
  for (const share of ['1', '3']) stack.run(['trust', 'burn', share]);
  await page.goto(stack.url + device);
  await expect(page.getByText('Every share is burnt')).toBeVisible();
});

test('the warning about hardware goes only when every ComC is attested', async ({ page, stack }) => {
  // No test has SGX hardware, so this one changes the backend's answer.
  let attested = 5;
  await page.route('**/api/v1/comcs', async (route) => {
    const list = (await (await route.fetch()).json()) as { comcs: Comc[] };
    const comcs = list.comcs.map((comc, at) => ({ ...comc, mode: 'hardware', attested: at < attested }));
    await route.fulfill({ json: { ...list, comcs } });
  });
  await signIn(page, stack, '/comcs');
  await expect(page.getByText('Some ComCs are not on secure hardware.')).toBeVisible();
  attested = 6;
  await page.reload();
  await expect(page.getByRole('cell', { name: 'Attested SGX hardware', exact: true })).toHaveCount(6);
  await expect(page.getByText('not on secure hardware')).toBeHidden();
  await page.unrouteAll({ behavior: 'ignoreErrors' });
});
