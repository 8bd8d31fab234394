// Pictures of the console on the demo's fleet.
import { join } from 'node:path';
import { everyPage, settled, signIn, test } from '../tests/support/fixtures';
import { REPOSITORY } from '../tests/support/stack';

test.describe(() => {
  test.use({ deviceScaleFactor: 1.5 });

  test('the picture in the README', async ({ page, stack }) => {
    await signIn(page, stack, '/');
    await settled(page);
    await page.mouse.move(0, 0);
    await page.screenshot({ path: join(REPOSITORY, 'docs/images/console.png'), fullPage: true });
  });
});

for (const [colorScheme, width] of [
  ['light', 1360],
  ['dark', 1360],
  ['light', 768],
  ['light', 390],
] as const) {
  test(`every page, ${colorScheme}, at ${width} pixels`, async ({ page, stack }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    await signIn(page, stack, '/');
    for (const [name, path] of Object.entries(await everyPage(stack))) {
      await page.goto(stack.url + path);
      await settled(page);
      await page.screenshot({
        path: join(REPOSITORY, `target/console/pages/${name}-${colorScheme}-${width}.png`),
        fullPage: true,
      });
    }
  });
}
