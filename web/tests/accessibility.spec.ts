import { AxeBuilder } from '@axe-core/playwright';
import type { Page } from '@playwright/test';
import { everyPage, expect, settled, signIn, targetRow, test } from './support/fixtures';

async function violations(page: Page): Promise<string[]> {
  // The page has no frames, so axe needs no second page to join their results in.
  const found = (
    await new AxeBuilder({ page })
      .setLegacyMode()
      .options({ resultTypes: ['violations'] })
      .analyze()
  ).violations;
  const serious = found.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  return serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}\n${node.failureSummary}`));
}

for (const [colorScheme, width] of [
  ['light', 1360],
  ['dark', 390],
] as const) {
  test(`every page fits ${width} pixels, and axe finds nothing serious in the ${colorScheme} theme`, async ({
    page,
    stack,
  }) => {
    test.slow();
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    await page.goto(stack.url);
    await settled(page);
    expect(await violations(page), 'sign-in').toEqual([]);
    await signIn(page, stack, '/');
    for (const [name, path] of Object.entries(await everyPage(stack))) {
      await page.goto(stack.url + path);
      await settled(page);
      expect.soft(await violations(page), name).toEqual([]);
      const overflowing = await page.evaluate(() =>
        [...document.querySelectorAll('html, .card')]
          .filter((box) => box.scrollWidth > box.clientWidth + 1)
          .map((box) => box.textContent.slice(0, 40)),
      );
      expect.soft(overflowing, name).toEqual([]);
      await page.evaluate(() => scrollTo(0, 0));
      await expect.soft(page.getByRole('button', { name: 'Sign out' }), name).toBeInViewport({ ratio: 1 });
    }
    await page.getByRole('button', { name: 'New token…' }).click();
    await expect(page.getByRole('dialog')).toBeVisible();
    expect(await violations(page), 'a dialog').toEqual([]);
  });
}

test('on a phone the log has room for its messages, and a list for its words', async ({ page, stack }) => {
  await page.setViewportSize({ width: 390, height: 844 });
  await signIn(page, stack, `${await stack.pathOf('avr-pump')}?at=7`);
  expect((await targetRow(page).getByRole('cell').last().boundingBox())?.width).toBeGreaterThan(180);
  await page.getByRole('link', { name: /^Findings/ }).click();
  await expect(page.getByRole('heading', { name: 'Findings', level: 1 })).toBeVisible();
  expect((await page.locator('.findings a > span:nth-child(2)').first().boundingBox())?.width).toBeGreaterThan(250);
});

test('the keyboard alone gets from signing in to an entry, and in and out of a dialog', async ({ page, stack }) => {
  const tabTo = async (name: string) => {
    const focused = () => page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent);
    for (let presses = 0; (await focused()) !== name; presses++) {
      expect(presses, `Tab reaches ${name}`).toBeLessThan(40);
      await page.keyboard.press('Tab');
    }
  };
  await page.goto(stack.url + (await stack.pathOf('avr-pump')));
  await expect(page.getByLabel('Token')).toBeFocused();
  await page.keyboard.insertText(stack.token);
  await page.keyboard.press('Enter');
  await expect(page.getByRole('toolbar', { name: 'Tampered' })).toBeVisible();
  await expect(page.getByRole('button', { name: 'Declare compromised…' })).toBeVisible();

  await tabTo('Declare compromised…');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('dialog')).toBeVisible();
  await page.keyboard.press('Escape');
  await expect(page.getByRole('button', { name: 'Declare compromised…' })).toBeFocused();

  await tabTo('Tampered at index 7');
  await page.keyboard.press('Enter');
  await expect(targetRow(page)).toContainText('Tampered');
  await tabTo('6');
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('heading', { name: 'Entry 7' })).toBeVisible();
});

test('times switch between UTC and local time, and the choice is kept', async ({ page, stack }) => {
  const { findings } = await stack.get<{ findings: { id: number; opened: number }[] }>('/findings');
  const { id, opened } = findings[0]!;
  const clock = (timeZone: string) => new Date(opened).toLocaleString('sv', { timeZone });
  await signIn(page, stack, `/findings/${id}`);
  await expect(page.getByText(`${clock('UTC')} UTC`, { exact: true }).first()).toBeVisible();
  await page.getByRole('button', { name: 'Local' }).click();
  const localTime = page.getByText(`${clock('Asia/Kolkata')} UTC+05:30`).first();
  await expect(localTime).toBeVisible();
  await page.reload();
  await expect(localTime).toBeVisible();
});
