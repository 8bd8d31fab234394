import { defineConfig } from '@playwright/test';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

function findChromium(): string {
  const candidates = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'chromium'));
  const found = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!found) throw new Error('There is no chromium on PATH. Run `make setup`, or set CHROMIUM to a browser.');
  return found;
}

export default defineConfig({
  outputDir: '../target/console/results',
  workers: 1,
  // They share two cores with the other tests. Speed is for the benchmarks to judge.
  timeout: 240_000,
  expect: { timeout: 45_000 },
  forbidOnly: true,
  reporter: 'list',
  use: {
    launchOptions: { executablePath: findChromium(), args: ['--disable-gpu'] },
    viewport: { width: 1360, height: 900 },
    timezoneId: 'Asia/Kolkata',
    actionTimeout: 45_000,
    screenshot: 'only-on-failure',
  },
  projects: [
    { name: 'tests', testDir: 'tests' },
    { name: 'bench', testDir: '../tests/bench/console', testMatch: 'bench.mts', timeout: 900_000 },
    {
      name: 'checker',
      testDir: 'checker/tests',
      outputDir: '../target/checker/results',
      use: { viewport: { width: 720, height: 540 } },
    },
    { name: 'bench-checker', testDir: '../tests/bench/console', testMatch: 'checker.mts', timeout: 900_000 },
    { name: 'screenshots', testDir: 'scripts', testMatch: 'screenshots.ts', timeout: 300_000 },
  ],
});
