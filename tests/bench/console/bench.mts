// Times the console on a device with a million entries, in a fleet of 10,000.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, signIn, unguarded as test, type Browser, type Page } from '../../../web/tests/support/fixtures';
import { alter, PAYLOAD_AT, splitFrames } from '../../../web/tests/support/frames';
import { binary, REPOSITORY, Stack } from '../../../web/tests/support/stack';

const SCALE = process.env.BENCH_TRIAL ? 20 : 1;
const ENTRIES = 1_000_000 / SCALE;
const DEVICES = 10_000 / SCALE;
const BAD_INDEX = Math.floor(654_321 / SCALE);
const BAR_MS = 1000;
const BAR_ROWS = 100;
const RESULTS = join(REPOSITORY, process.env.BENCH_OUT ?? 'target/bench', 'console.json');

type Figures = Record<string, number>;

async function fill(stack: Stack): Promise<string> {
  const device = await stack.provision('million', '--epoch-length', '65536');
  const lines = Array.from({ length: ENTRIES }, (_, at) => `pump ${at % 7} delivered ${at % 997} ml, reading ${at}\n`);
  const frames = splitFrames(stack.sign('million', lines.join('')));
  frames[BAD_INDEX] = alter(frames[BAD_INDEX]!, (frame) => frame.write('P', PAYLOAD_AT));
  stack.send(Buffer.concat(frames));
  stack.settle('million', 1);
  await stack.provisionMany(Array.from({ length: DEVICES - 1 }, (_, at) => `sensor-${at}`));
  return device;
}

/** Milliseconds from the start of `action` to the frame in which `selector` shows `text` within the window, or 30 s. */
async function timed(page: Page, action: () => Promise<unknown>, selector: string, text: string): Promise<number> {
  const start = performance.now();
  await action();
  await page.evaluate(
    async (wanted) => {
      const isShown = (): boolean => {
        const element = document.querySelector(wanted.selector);
        if (!element?.textContent.startsWith(wanted.text)) return false;
        const { top, bottom } = element.getBoundingClientRect();
        return top >= 0 && bottom <= innerHeight;
      };
      const deadline = performance.now() + 30_000;
      do await new Promise(requestAnimationFrame);
      while (!isShown() && performance.now() < deadline);
    },
    { selector, text },
  );
  return Math.round(performance.now() - start);
}

function summary(name: string, times: number[]): Figures {
  const sorted = times.toSorted((a, b) => a - b);
  return { [`console_${name}_median_ms`]: sorted[sorted.length >> 1]!, [`console_${name}_worst_ms`]: sorted.at(-1)! };
}

/** Each load is in a new browser context, whose cache is empty. */
async function firstRows(browser: Browser, stack: Stack, device: string): Promise<Figures> {
  const times = [];
  for (let run = 0; run < 7; run++) {
    const page = await browser.newPage();
    await page.addInitScript((token) => sessionStorage.setItem('sealtrail.token', token), stack.token);
    times.push(
      await timed(
        page,
        () => page.goto(stack.url + device, { waitUntil: 'commit' }),
        '.log-rows [role=row]',
        '0Verified',
      ),
    );
    await page.close();
  }
  return summary('first_rows', times);
}

async function jumps(page: Page): Promise<Figures> {
  const [times, rows, field] = [[] as number[], [] as number[], page.getByLabel('Go to index')];
  for (let run = 1; run <= 25; run++) {
    const index = (run * 618_034) % ENTRIES;
    await field.fill(String(index));
    times.push(
      await timed(
        page,
        () => page.keyboard.press('Enter'),
        '.log-rows [aria-current]',
        `${index.toLocaleString('en')}Verified`,
      ),
    );
    rows.push(await page.locator('[role=row]').count());
    await page.locator('.log-rows').evaluate((element) => element.scrollBy(0, 2000));
    rows.push(await page.locator('[role=row]').count());
  }
  const bad = BAD_INDEX.toLocaleString('en');
  const mark = page.getByRole('button', { name: `Tampered at index ${bad}` });
  return {
    ...summary('jump', times),
    console_most_rows: Math.max(...rows),
    console_bad_entry_pixels: (await mark.boundingBox())!.width,
    console_bad_entry_click_ms: await timed(page, () => mark.click(), '.log-rows [aria-current]', `${bad}Tampered`),
  };
}

async function fleet(page: Page): Promise<Figures> {
  await page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name: 'Devices' }).click();
  await expect(page.getByText(`${DEVICES.toLocaleString('en')} devices`)).toBeVisible();
  const sought = `sensor-${Math.floor(4321 / SCALE)}`;
  const sort = () => page.getByRole('button', { name: 'Name' }).click();
  const field = page.getByLabel('Search by name or id');
  await sort();
  return {
    console_device_sort_ms: await timed(page, sort, 'tbody tr', `sensor-${DEVICES - 2}`),
    console_device_search_ms: await timed(page, () => field.fill(sought), 'tbody tr', sought),
  };
}

function record(figures: Figures): void {
  mkdirSync(dirname(RESULTS), { recursive: true });
  const before = existsSync(RESULTS) ? (JSON.parse(readFileSync(RESULTS, 'utf8')) as Figures) : {};
  writeFileSync(RESULTS, JSON.stringify({ ...before, ...figures }, null, 2) + '\n');
  console.table(figures);
}

test('a million entries and 10,000 devices are each a second away', async ({ browser, page }) => {
  const stack = await Stack.empty(binary('release'));
  try {
    const device = await fill(stack);
    await signIn(page, stack, device);
    const figures = { ...(await jumps(page)), ...(await fleet(page)), ...(await firstRows(browser, stack, device)) };
    record(figures);
    if (process.env.BENCH_TRIAL) return;
    for (const [name, value] of Object.entries(figures)) {
      if (name.endsWith('_ms')) expect.soft(value, name).toBeLessThanOrEqual(BAR_MS);
    }
    expect(figures.console_most_rows).toBeLessThanOrEqual(BAR_ROWS);
    expect(figures.console_bad_entry_pixels).toBeGreaterThanOrEqual(4);
  } finally {
    await stack.stop();
  }
});
