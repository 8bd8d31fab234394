/* eslint no-empty-pattern: [error, { allowObjectPatternsAsParameters: true }] -- Playwright reads a fixture's needs there. */
import { test as base, expect, type Browser, type Download, type Locator, type Page } from '@playwright/test';
import { Stack } from './stack';

// The benchmark lies outside this package, and finds Playwright through these.
export { expect, base as unguarded, type Browser, type Page };

export const test = base.extend<{ guard: void; emptyStack: Stack }, { stack: Stack }>({
  stack: [
    async ({}, use) => {
      const stack = await Stack.demo();
      await use(stack);
      await stack.stop();
    },
    { scope: 'worker', timeout: 240_000 },
  ],

  emptyStack: async ({}, use) => {
    const stack = await Stack.empty();
    await use(stack);
    await stack.stop();
  },

  /** Fails any test whose page breaks the Content-Security-Policy, throws, raises an alert, or calls another host. */
  guard: [
    async ({ page }, use) => {
      const faults: string[] = [];
      await page.exposeFunction('reportViolation', (what: string) => faults.push(what));
      await page.addInitScript(
        `addEventListener('securitypolicyviolation', (event) => reportViolation(event.violatedDirective + ' ' + event.blockedURI))`,
      );
      page.on('pageerror', (error) => faults.push(error.stack ?? error.message));
      page.on('dialog', (dialog) => faults.push(`alert: ${dialog.message()}`));
      page.on(
        'request',
        (request) => /^(http:\/\/127\.0\.0\.1:|data:|blob:)/.test(request.url()) || faults.push(request.url()),
      );
      await use();
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

export async function enterToken(page: Page, token: string): Promise<void> {
  await page.getByLabel('Token').fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

export async function signIn(
  page: Page,
  stack: Pick<Stack, 'url' | 'token'>,
  path: string,
  token = stack.token,
): Promise<void> {
  await page.goto(stack.url + path);
  await enterToken(page, token);
  await expect(page.getByRole('button', { name: 'Sign out' })).toBeVisible();
}

/** Waits until the page has a heading and nothing on it is loading. */
export async function settled(page: Page): Promise<void> {
  await page.waitForFunction(() => document.querySelector('h1') && !document.querySelector('.spin'));
}

export function region(page: Page, name: string): Locator {
  return page.getByRole('region', { name, exact: true });
}

export function logRows(page: Page): Locator {
  return page.getByRole('table', { name: 'Entries' }).getByRole('rowgroup').getByRole('row');
}

/** The row that was jumped to. */
export function targetRow(page: Page): Locator {
  return logRows(page).and(page.locator('[aria-current]'));
}

export async function jump(page: Page, index: number | string): Promise<void> {
  await page.getByLabel('Go to index').fill(String(index));
  await page.getByLabel('Go to index').press('Enter');
}

/** Builds the export that has been reviewed, and downloads it. */
export async function buildAndDownload(page: Page): Promise<Download> {
  await page.getByRole('button', { name: 'Build this bundle' }).click();
  const job = page.getByRole('region', { name: /^Export \d+$/ });
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    job.getByRole('button', { name: 'Download' }).click(),
  ]);
  return download;
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole('button', { name, exact: true });
}

/** An address of each page of the console, on the demo's fleet. */
export async function everyPage(stack: Stack): Promise<Record<string, string>> {
  const { findings } = await stack.get<{ findings: { id: number }[] }>('/findings?kind=false_commitment');
  const gateway = await stack.pathOf('linux-gateway');
  return {
    overview: '/',
    devices: '/devices',
    device: `${gateway}?at=40`,
    'compromised-device': `${await stack.pathOf('field-laptop')}?at=35`,
    entry: `${await stack.pathOf('flow-meter')}/entries/33`,
    findings: '/findings',
    finding: `/findings/${findings[0]!.id}`,
    search: '/search?text=door',
    comcs: '/comcs',
    export: gateway.replace('/devices/', '/export?device='),
    admin: '/admin',
  };
}
