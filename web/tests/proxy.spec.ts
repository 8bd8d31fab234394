// Behind a proxy that serves the backend under a path prefix.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, signIn, targetRow, test } from './support/fixtures';

test('under a prefix, a deep link, the pages and the reference ask for nothing outside it', async ({ page, stack }) => {
  const astray: string[] = [];
  const proxy = createServer(({ url = '', method, headers }, reply) => {
    if (!url.startsWith('/logs/')) return void reply.writeHead(404).end(void astray.push(url));
    const passed = request(stack.url + url.slice('/logs'.length), { method, headers }, (answer) => {
      if (answer.statusCode === 404) astray.push(url);
      answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    passed.end();
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/logs`;

  await signIn(page, { url, token: stack.token }, `${await stack.pathOf('avr-pump')}?at=7`);
  await expect(targetRow(page)).toContainText(/^7Tampered/);
  await page.getByRole('navigation').getByRole('link', { name: 'Devices' }).first().click();
  await expect(page).toHaveURL(`${url}/devices`);
  await page.reload();
  await expect(page.getByRole('link', { name: 'avr-pump' })).toBeVisible();
  await page.goto(`${url}/api/v1/docs`);
  await expect(page.locator('.servers')).toContainText(url);

  expect(astray).toEqual([]);
  proxy.close().closeAllConnections();
});
