// The list of devices, and one device's strip and log.
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { button, expect, jump, logRows, region, signIn, targetRow, test } from './support/fixtures';
import { alter, PAYLOAD_AT, splitFrames, TIME_AT, withAltered } from './support/frames';
import { readings } from './support/stack';

test('devices are searched, sorted and filtered, and the URL keeps the view', async ({ page, stack }) => {
  await signIn(page, stack, '/devices');
  const rows = page.getByRole('table', { name: 'Devices' }).locator('tbody tr');
  await expect(rows.first()).toContainText('Compromised');
  await expect(rows.filter({ hasText: 'pulse-sensor' })).toContainText('LRSHA not forward-secure');
  await page.getByLabel('Search by name or id').pressSequentially('COLD-');
  await expect(rows).toHaveCount(2);
  await page.getByRole('button', { name: 'Name' }).click();
  await page.getByRole('button', { name: 'Name' }).click();
  const descending = [/^cold-room-2/, /^cold-room-1/];
  await expect(rows).toHaveText(descending);
  await page.reload();
  await expect(rows).toHaveText(descending);
  await page.getByLabel('State').selectOption('Silent');
  await expect(page.getByText('No device matches')).toBeVisible();
  await page.getByLabel('Search by name or id').clear();
  await expect(rows).toHaveText([/^tank-level/]);
});

test('gaps and restarts are rows in their place, and uptime is no date', async ({ page, stack }) => {
  await signIn(page, stack, await stack.pathOf('linux-gateway'));
  await page.getByRole('button', { name: 'Missing at index 40' }).click();
  await expect(logRows(page)).toContainText([
    /^39Verified/,
    /^40Missing10 entries missing at indexes 40 to 49/,
    /^50Verified/,
  ]);
  await expect(targetRow(page)).toBeInViewport();

  await page.goto(stack.url + (await stack.pathOf('avr-pump')));
  await page.getByRole('button', { name: 'Restart at index 256' }).click();
  await expect(logRows(page)).toContainText([
    /Never usedThe restart below skipped indexes \d+ to 255/,
    /^256Verified.*up 00:00:\d\d\.\d{3}Restart after index/,
  ]);
  await expect(region(page, 'Log')).not.toContainText('1970');
});

test('a long log keeps few rows, scrolls both ways without a break, and shows its one bad entry', async ({
  page,
  stack,
}) => {
  const device = await stack.provision('long', '--epoch-length', '65536');
  stack.send(withAltered(stack.sign('long', readings(10_000)), 7777));
  stack.settle('long', 1);
  await signIn(page, stack, device);
  const mark = page.getByRole('button', { name: 'Tampered at index 7,777' });
  expect((await mark.boundingBox())?.width).toBeGreaterThanOrEqual(4);
  await mark.click();
  await expect(targetRow(page)).toContainText(/^7,777Tampered.*Reading 7777/);
  await page.getByRole('button', { name: 'Zoom in' }).click();
  await expect(page.getByText('Indexes 6,527 to 9,026')).toBeVisible();

  const scroller = page.getByRole('table', { name: 'Entries' }).getByRole('rowgroup');
  for (const step of [-60, 60]) {
    await jump(page, '5,000');
    await expect(targetRow(page)).toContainText('reading 5000');
    for (let moved = 1; moved <= 5; moved++) {
      await scroller.evaluate((element, rows) => element.scrollBy(0, 28 * rows), step / 2);
      await expect(page.getByText(`reading ${5000 + (moved * step) / 2}`, { exact: true })).toBeInViewport();
      await expect
        .poll(() => scroller.evaluate((e) => Math.min(e.scrollTop, e.scrollHeight - e.scrollTop - e.clientHeight)))
        .toBeGreaterThanOrEqual(28 * 30);
    }
    expect(await logRows(page).count()).toBeLessThan(60);
  }

  await page.getByRole('link', { name: '5,150', exact: true }).click();
  await expect(page.getByRole('heading', { name: 'Entry 5,150' })).toBeVisible();
  await page.goBack();
  await expect(page.getByText('reading 5150', { exact: true })).toBeInViewport();

  await jump(page, 20_000);
  await expect(page.getByText('The log ends before index 20,000.')).toBeVisible();
  await expect(page.getByText('reading 10000')).toBeInViewport();
});

test('dragging over the strip zooms to that stretch', async ({ page, stack }) => {
  await signIn(page, stack, await stack.pathOf('flow-meter'));
  await expect(logRows(page).first()).toBeVisible();
  const { x, y, width } = (await page.getByRole('img', { name: 'Verified stretches' }).boundingBox())!;
  await page.mouse.move(x + (width * 40.5) / 81, y + 5);
  await page.mouse.down();
  await page.mouse.move(x + (width * 70.5) / 81, y + 5, { steps: 3 });
  await page.mouse.up();
  await expect(page).toHaveURL(/\?from=40&to=70$/);
  await expect(page.getByText('Indexes 40 to 70')).toBeVisible();
  await expect(page.getByRole('toolbar', { name: 'Tampered' })).toBeHidden();
});

test('a search or a filter says that it hides entries', async ({ page, stack }) => {
  await signIn(page, stack, await stack.pathOf('flow-meter'));
  await page.getByLabel('Search the log').fill('LITRES 11');
  await expect(logRows(page)).toHaveText([/^33Tampered.*litres 11\.0$/]);
  await expect(page.getByText('Filtered: other entries')).toBeVisible();
  await page.getByLabel('Verdict').selectOption('Verified');
  await expect(page.getByText('No entry matches')).toBeVisible();
  await page.getByRole('button', { name: 'Clear the filters' }).click();
  await expect(logRows(page).first()).toContainText('First start');
  await expect(page.getByLabel('Search the log')).toBeEmpty();
});

test('the live tail follows new entries', async ({ page, stack }) => {
  const device = await stack.provision('chatty');
  const frames = splitFrames(stack.sign('chatty', readings(200)));
  await signIn(page, stack, device);
  await expect(page.getByText('No entries yet')).toBeVisible();
  await page.getByRole('button', { name: 'Live tail' }).click();
  for (const last of [120, 200]) {
    stack.send(Buffer.concat(frames.slice(0, last + 1)));
    await expect(logRows(page).last()).toContainText(new RegExp(`^${last}Verified`));
    await expect(logRows(page).last()).toBeInViewport();
  }
});

test('a live tail pauses for a reader who scrolls back, and moves no row', async ({ page, stack }) => {
  const device = await stack.provision('busy', '--epoch-length', '65536');
  const frames = splitFrames(stack.sign('busy', readings(900)));
  stack.send(Buffer.concat(frames.slice(0, 701)));
  await signIn(page, stack, `${device}?live=on`);
  const reading = (index: number) => page.getByText(`reading ${index}`, { exact: true });
  await expect(reading(700)).toBeInViewport();
  const scroller = page.getByRole('table', { name: 'Entries' }).getByRole('rowgroup');
  for (let index = 665; index > 250; index -= 25) {
    await expect.poll(() => scroller.evaluate((element) => element.scrollTop)).toBeGreaterThanOrEqual(28 * 25);
    await scroller.evaluate((element) => element.scrollBy(0, -28 * 25));
    await expect(reading(index)).toBeInViewport();
  }
  await expect(button(page, 'Live tail')).toHaveAttribute('aria-pressed', 'false');
  const before = await reading(265).boundingBox();
  stack.send(Buffer.concat(frames));
  await expect(page.getByText('Indexes 0 to 900')).toBeVisible();
  expect(await reading(265).boundingBox()).toEqual(before);
  await button(page, 'Resume').click();
  await expect(reading(900)).toBeInViewport();
});

test.describe(() => {
  test.use({ timezoneId: 'Europe/Berlin' });

  test('a log across midnight and the end of summer time is told apart, and filtered by the device’s clock', async ({
    page,
    stack,
  }) => {
    const device = await stack.provision('night');
    const times = ['2026-10-24T21:59:59Z', '2026-10-24T22:00:00Z', '2026-10-25T00:30:00Z', '2026-10-25T01:30:00Z'];
    // The signer takes the time from the machine, so these entries do not verify. They are shown all the same.
    const dated = (frame: Buffer, at: number) =>
      alter(frame, (decoded) => decoded.writeUIntLE(Date.parse(times[at]!), TIME_AT, 6));
    stack.send(
      Buffer.concat(
        splitFrames(stack.sign('night', readings(4)))
          .slice(1)
          .map(dated),
      ),
    );
    await signIn(page, stack, device);
    await button(page, 'Local').click();
    const entries = logRows(page).filter({ hasText: 'reading' });
    await expect(entries).toContainText([
      '2026-10-24 23:59:59.000',
      '2026-10-25 00:00:00.000',
      '2026-10-25 02:30:00.000 UTC+02:00',
      '2026-10-25 02:30:00.000 UTC+01:00',
    ]);
    await button(page, 'Filter by time, field or source').click();
    await button(page, 'By the device’s clock').click();
    await page.getByLabel('From (local)').fill('2026-10-25T00:00');
    await page.getByLabel('To (local)').fill('2026-10-25T01:00');
    await expect(entries).toHaveText([/reading 2$/]);
    await page.getByLabel('To (local)').fill('2026-10-24T01:00');
    await expect(page.getByRole('alert')).toHaveText('“From” is later than “To”, so nothing can match.');
  });
});

test('payloads stay text', async ({ page, stack }) => {
  const device = await stack.provision('<img src=x onerror=alert(1)>');
  const markup = '<script>alert(1)</script><img src=x onerror=alert(2)> &amp;';
  const lines = [
    markup,
    '\x1b[31mred\x1b[0m\0',
    'pay \u202e001$\u202c',
    'x'.repeat(65_534) + '!',
    'می\u200cخواهم 👩\u200d🔧 ad\u200cmin',
  ];
  stack.send(stack.sign('<img src=x onerror=alert(1)>', lines.join('\n') + '\n'));
  await signIn(page, stack, device);
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('<img src=x onerror=alert(1)>');
  await expect(logRows(page)).toContainText([
    markup,
    '\\x1b[31mred\\x1b[0m\\x00',
    'pay \\u{202e}001$\\u{202c}',
    'xxx…',
    'می\u200cخواهم 👩\u200d🔧 ad\\u{200c}min',
  ]);
  await expect(page.getByRole('main').locator('img, script')).toHaveCount(0);
  const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  expect(await overflow()).toBeLessThanOrEqual(0);

  await page.getByRole('link', { name: '4', exact: true }).click();
  const payload = page.getByRole('group', { name: 'Payload', exact: true });
  await expect(payload).toHaveText(lines[3]!);
  expect(await overflow()).toBeLessThanOrEqual(0);
  await page.getByRole('button', { name: 'Hex' }).click();
  await expect(payload).toContainText(`fff0 ${'78 '.repeat(14)}21`);
});

test('a change among bytes that are not text is shown in hex', async ({ page, stack }) => {
  const device = await stack.provision('binary');
  const frames = splitFrames(stack.sign('binary', Buffer.from([0x41, 0xfe, 0x0a])));
  stack.send(Buffer.concat([...frames, alter(frames[1]!, (frame) => frame.writeUInt8(0xff, PAYLOAD_AT + 1))]));
  stack.settle('binary', 1);
  await signIn(page, stack, `${device}/entries/1`);
  await expect(page.getByRole('group', { name: 'Payload', exact: true }).locator('mark')).toHaveText(['ff', 'fe']);
});

test('a log says that parts of it were destroyed under orders', async ({ page, stack }) => {
  const device = await stack.provision('ward');
  stack.send(stack.sign('ward', readings(1030)));
  stack.settle('ward');
  stack.run(['erase', 'ward', '--indexes', '1026-1027', '--reason', 'Request 114']);
  stack.run(['expire', 'ward', '--below', '1024', '--reason', 'Age']);
  await signIn(page, stack, device);
  await expect(page.getByText('Erased: 2 payloads. Expired: all below index 1,024.')).toBeVisible();
  await expect(logRows(page).last()).toContainText('reading 1030');
  await expect(logRows(page)).toContainText([
    /^0ExpiredExpired under an officer’s order: indexes 0 to 1,023/,
    /^1,026Erased/,
  ]);
  await page.goto(`${stack.url}${device}/entries/1026`);
  await expect(page.getByText(/erased under an officer.s order/)).toBeVisible();
});

test('an agent’s entries show their source, their fields, a long message as one, and lost input', async ({
  page,
  stack,
}) => {
  const device = await stack.provision('web-host');
  const file = join(stack.folder, 'shop.log');
  writeFileSync(file, `{"user":{"id":7},"note":"<b>a,b</b>"}\n{"user":{"id":8}}\n${'x'.repeat(70_000)} the end\n`);
  const runAgent = async (lines: number) => {
    const agent = stack.spawn(['agent', '--key', 'web-host.key', '--spool', 'web-host.spool', '--file', file]);
    const found = async () =>
      (await stack.get<{ entries: unknown[] }>(`/entries?device=${device.slice(-32)}&source=${file}`)).entries.length;
    await expect.poll(found, { timeout: 60_000 }).toBeGreaterThanOrEqual(lines);
    agent.kill();
    await once(agent, 'exit');
  };
  await runAgent(4);
  // Whatever was added to the old file meanwhile is gone with it.
  rmSync(file);
  writeFileSync(file, 'a new file\n');
  await runAgent(5);

  await signIn(page, stack, device);
  await expect(logRows(page).filter({ hasText: 'Lost input' })).toContainText('shop.log was lost, or may have been');
  await logRows(page).filter({ hasText: 'part 2' }).getByRole('link').click();
  await expect(region(page, 'The whole message')).toContainText(/Verified.*Joined from 2 parts.*x the end$/);
  await page.goBack();
  await logRows(page).filter({ hasText: '"id":7' }).getByRole('link').click();
  await expect(region(page, 'Content')).toContainText(`Source${file}`);
  await expect(region(page, 'Fields')).toContainText('user.id7');
  await region(page, 'Fields').getByRole('link', { name: '<b>a,b</b>' }).click();
  await expect(page.getByRole('table', { name: 'Timeline' }).locator('tbody tr')).toHaveText([/web-host.*"id":7/]);
  await page.goto(`${stack.url}/findings?kind=lost_input`);
  await page.getByRole('link', { name: /web-host/ }).click();
  await expect(page.getByText('with no gap in its indexes')).toBeVisible();
});
