// Many findings at once, and the pages for a whole fleet.
import { button, expect, logRows, region, signIn, test } from './support/fixtures';
import { alter, PAYLOAD_AT, splitFrames, withAltered } from './support/frames';
import { readings, type Stack } from './support/stack';

/** Every second entry of 140 is lost, which makes 70 findings. */
async function lossy(stack: Stack, name: string, site: string): Promise<void> {
  await stack.provision(name, '--label', `site=${site}`);
  stack.send(Buffer.concat(splitFrames(stack.sign(name, readings(140))).filter((_, at) => at % 2 === 0)));
  stack.settle(name, 1);
}

test('findings of one cause are grouped, and all that match are handled with one note', async ({
  page,
  emptyStack: stack,
}) => {
  await lossy(stack, 'pump-1', 'leeds');
  await lossy(stack, 'pump-2', 'leeds');
  await stack.provision('lock', '--label', 'site=york');
  const frames = splitFrames(stack.sign('lock', readings(5)));
  const forged = (letter: string) => alter(frames[3]!, (frame) => frame.write(letter, PAYLOAD_AT));
  stack.send(Buffer.concat([...frames, forged('A')]));
  stack.settle('lock', 1);
  await signIn(page, stack, '/findings', stack.newToken('auditor'));
  const badge = page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name: /^Findings/ });
  await expect(badge).toHaveText('Findings 141');

  await expect(region(page, 'Likely to share a cause').getByRole('listitem')).toHaveText([
    /^Missing140 findings on 2 devices of site=leeds/,
  ]);
  await button(page, 'Show these').click();
  await button(page, 'Explain all 140…').click();
  await page.getByLabel('Reason').fill('Power cut');
  await button(page.getByRole('dialog'), 'Explain').dblclick();
  await expect(page.getByText('140 findings explained.')).toBeVisible();
  await expect(badge).toHaveText('Findings 1');
  stack.settle('pump-1', 1);

  await page.goto(`${stack.url}/findings?labels=site=york`);
  await button(page, 'Acknowledge all 1…').click();
  await expect(page.getByRole('dialog')).toBeVisible();
  stack.send(forged('B'));
  stack.settle('lock', 1);
  await button(page.getByRole('dialog'), 'Acknowledge').click();
  await expect(page.getByText('Left as they were: 1.')).toBeVisible();
  await expect(badge).toHaveText('Findings 1');

  await page.getByRole('link', { name: /^Finding \d+$/ }).click();
  await page.getByLabel('Note').fill('Two test frames');
  stack.send(forged('C'));
  await expect(page.getByText('This finding has grown since you opened it')).toBeVisible();
  await button(page, 'Explain').click();
  await expect(page.getByText('It has grown since you saw it.')).toBeVisible();
  await button(page, 'I have looked again').click();
  await expect(page.getByText('This finding has grown since you opened it')).toBeHidden();

  await page.goto(`${stack.url}/findings?state=explained`);
  await page.getByLabel('Device', { exact: true }).fill('pump-2');
  await button(page.getByRole('list', { name: 'Matching devices' }), 'pump-2').click();
  await expect(page.getByText('70 findings', { exact: true })).toBeVisible();
  await page
    .getByRole('link', { name: /Explained, not signed/ })
    .first()
    .click();
  await expect(page.getByText('It still fails audits')).toBeVisible();
  await page.getByLabel('Note').fill('Not the power cut');
  await button(page, 'Reopen').click();
  await expect(badge).toHaveText('Findings 2');
});

test('the keyboard steps through findings, and Back keeps the filters, the place and a draft', async ({
  page,
  stack,
}) => {
  await lossy(stack, 'patchy', 'hull');
  await signIn(page, stack, '/findings?labels=site=hull&acknowledged=no');
  const rows = page.locator('.findings > li');
  await expect(rows).toHaveCount(50);
  await expect(button(page, 'Acknowledge all 70…')).toBeVisible();
  for (const key of 'jxjjxa') await page.keyboard.press(key);
  await expect(page.getByRole('heading', { name: 'Acknowledge 2 findings' })).toBeVisible();
  await button(page.getByRole('dialog'), 'Acknowledge').click();
  await expect(page.getByText('68 findings', { exact: true })).toBeVisible();
  await expect(page.locator(':focus')).toContainText('2 findings acknowledged.');

  const ids = await rows.getByRole('link').evaluateAll((links) => links.map((link) => link.getAttribute('href')));
  // Within one frame, so that the page is left before any scroll event.
  await rows
    .nth(45)
    .getByRole('link')
    .evaluate((link: HTMLElement) => {
      link.scrollIntoView();
      link.click();
    });
  await page.getByLabel('Note').fill('half a thought');
  await page.getByRole('heading', { name: 'History' }).click();
  await page.keyboard.press('j');
  await expect(page).toHaveURL(stack.url + ids[46]!);
  await expect(page.getByLabel('Note')).toBeEmpty();
  await page.goBack();
  await expect(rows.nth(45)).toBeInViewport();
  await expect(page.getByLabel('Labels, as in')).toHaveValue('site=hull');
  await rows.nth(45).getByRole('link').click();
  await expect(page.getByLabel('Note')).toHaveValue('half a thought');
  await page.getByRole('navigation', { name: 'Breadcrumb' }).getByRole('link').click();
  await expect(page).toHaveURL(/labels=site=hull&acknowledged=no$/);
});

test('one timeline holds the matches of many devices, by label', async ({ page, stack }) => {
  for (const [name, site] of [
    ['gate-a', 'derby'],
    ['gate-b', 'derby'],
    ['gate-c', 'bath'],
  ] as const) {
    await stack.provision(name, '--label', `site=${site}`);
    stack.send(withAltered(stack.sign(name, 'idle\nrear Überdruck\n'), ...(name === 'gate-b' ? [2] : [])));
    stack.settle(name, name === 'gate-b' ? 1 : 0);
  }
  await signIn(page, stack, '/search');
  const rows = page.getByRole('table', { name: 'Timeline' }).locator('tbody tr');
  await page.getByLabel('Search the entries').fill('überdruck');
  await expect(rows).toHaveCount(3);
  await page.getByLabel('Labels, as in').fill('derby');
  await expect(page.getByText('Not applied: write key=value')).toBeVisible();
  await page.getByLabel('Labels, as in').fill('site=derby');
  await expect(rows).toHaveText([/gate-b2Tampered/, /gate-a2Verified/]);
  await expect(rows.locator('mark')).toHaveText(['Überdruck', 'Überdruck']);
  await rows.getByRole('link', { name: 'gate-a' }).click();
  await expect(logRows(page)).toHaveCount(3);
  await page.getByRole('link', { name: 'site=derby' }).click();
  await expect(page.locator('tbody tr')).toHaveText([/^gate-b/, /^gate-a/]);
});

test('a device is paused, and its holds and orders are shown', async ({ page, stack }) => {
  const device = await stack.provision('spare');
  stack.run(['hold', 'place', 'spare', '--reason', 'Case 12']);
  await signIn(page, stack, device);
  await expect(page.getByText('Under a legal hold')).toBeVisible();
  await expect(page.getByRole('table', { name: 'Orders' })).toContainText('Legal holdIn forceCase 12');
  await button(page, 'Change state…').click();
  await button(page, 'Paused').click();
  await button(page, 'Change state').click();
  await expect(page.getByRole('alert')).toContainText('at which the pause ends');
  const tomorrow = new Date(Date.now() + 86_400_000).toISOString().slice(0, 16);
  await page.getByLabel('Until').fill(tomorrow);
  await button(page, 'Change state').click();
  await expect(
    page.getByText(`Paused until ${tomorrow.replace('T', ' ')}:00 UTC (by no officer’s order)`),
  ).toBeVisible();
  await page.getByRole('link', { name: 'Overview' }).click();
  await expect(region(page, 'Legal holds')).toContainText('spare Case 12');
  await expect(region(page, 'Devices')).toContainText('Paused 1');
});
