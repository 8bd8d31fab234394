// Starts the real stack, and drives it through the real command line.
import { execFile, execFileSync, spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';

export const REPOSITORY = resolve(import.meta.dirname, '../../..');

export function binary(profile: 'debug' | 'release'): string {
  return process.env.SEALTRAIL_BIN ?? join(REPOSITORY, 'target', profile, 'sealtrail');
}

function readVariables(file: string): Record<string, string> {
  const lines = readFileSync(file, 'utf8').matchAll(/^(\w+)=(.*)$/gm);
  return Object.fromEntries([...lines].map(([, name, value]) => [name!, value!]));
}

/** A connection that is closed on its side leaves it in TIME_WAIT, so the kernel gives it nobody else for a minute. */
export async function freePort(): Promise<number> {
  const server = createServer((socket) => socket.end()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(connect(port, '127.0.0.1').resume(), 'close');
  await once(server.close(), 'close');
  return port;
}

export interface Backend {
  url: string;
  process: ChildProcess;
}

export class Stack {
  readonly env: Record<string, string>;
  readonly url: string;
  readonly token: string;
  private readonly others: ChildProcess[] = [];

  private constructor(
    readonly folder: string,
    private readonly program: string,
    private readonly stopOwn: () => Promise<void>,
  ) {
    this.env = readVariables(join(folder, 'client.env'));
    this.url = this.env.SEALTRAIL_URL!;
    this.token = this.env.SEALTRAIL_TOKEN!;
  }

  /** With no device. */
  static empty(program = binary('debug')): Promise<Stack> {
    return Stack.start(program, [program, 'up'], (folder) => existsSync(join(folder, 'client.env')));
  }

  /** With the demo's fleet: an altered entry, deleted entries, a ComC that lied, and the rest. */
  static async demo(): Promise<Stack> {
    // While working on a page, name the folder of a running demo and skip its start.
    if (process.env.SEALTRAIL_DEMO_DIR)
      return new Stack(process.env.SEALTRAIL_DEMO_DIR, binary('debug'), async () => {});
    const demo = `${binary('debug')}-demo`;
    return Stack.start(binary('debug'), [demo, '--fleet'], (_, output) => output.includes('Console:'));
  }

  private static async start(
    program: string,
    [command, ...args]: string[],
    isReady: (folder: string, output: string) => boolean,
  ): Promise<Stack> {
    const parent = mkdtempSync(join(tmpdir(), 'sealtrail-console-'));
    // Under root, PostgreSQL runs as another user, who must be able to get through.
    chmodSync(parent, 0o755);
    const folder = join(parent, 'stack');
    const child = spawn(command!, [...args, '--dir', folder, '--port', '0']);
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (piece) => (output += String(piece)));
    const ended = once(child, 'exit');
    const stop = async (): Promise<void> => {
      child.kill('SIGTERM');
      await ended;
      rmSync(parent, { recursive: true, force: true, maxRetries: 5 });
    };
    while (!isReady(folder, output)) {
      if (await Promise.race([ended, setTimeout(50)])) throw new Error(`${command} ended:\n${output}`);
    }
    return new Stack(folder, program, stop);
  }

  /** Runs `sealtrail`, and throws unless it ends with `status`. */
  run(args: string[], { input, status = 0 }: { input?: string | Buffer; status?: number } = {}): Buffer {
    const ran = spawnSync(this.program, args, {
      cwd: this.folder,
      env: { ...process.env, ...this.env },
      input,
      maxBuffer: 1 << 30,
    });
    if (ran.status === status) return ran.stdout;
    throw new Error(`sealtrail ${args.join(' ')} ended with ${ran.status}: ${String(ran.stderr)}${String(ran.stdout)}`);
  }

  /** Runs a command line as a user would type it. */
  shell(command: string): void {
    const env = { ...process.env, ...this.env, PATH: dirname(this.program) + delimiter + process.env.PATH };
    execFileSync('bash', ['-o', 'pipefail', '-c', command], { cwd: this.folder, env, stdio: 'pipe' });
  }

  async get<T>(path: string): Promise<T> {
    // `run` blocks Node, which then reuses a connection without seeing that the backend has closed it as idle.
    const headers = { Authorization: `Bearer ${this.token}`, Connection: 'close' };
    const response = await fetch(`${this.url}/api/v1${path}`, { headers });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return (await response.json()) as T;
  }

  /** The console's address of a device. */
  async pathOf(name: string): Promise<string> {
    const { devices } = await this.get<{ devices: { id: string }[] }>(`/devices?name=${encodeURIComponent(name)}`);
    return `/devices/${devices[0]!.id}`;
  }

  provision(name: string, ...options: string[]): Promise<string> {
    this.run(['provision', name, '--key-out', `${name}.key`, ...options]);
    return this.pathOf(name);
  }

  /** A production run mostly waits for disks, so several go at once. */
  async provisionMany(names: string[], runs = 8): Promise<void> {
    const provision = (_: unknown, run: number): Promise<unknown> => {
      writeFileSync(join(this.folder, `run-${run}.csv`), names.filter((_, at) => at % runs === run).join('\n'));
      const args = ['provision', '--list', `run-${run}.csv`, '--key-out', `run-${run}`];
      return promisify(execFile)(this.program, args, { cwd: this.folder, env: { ...process.env, ...this.env } });
    };
    await Promise.all(Array.from({ length: runs }, provision));
  }

  sign(name: string, lines: string | Buffer): Buffer {
    return this.run(['sign', '--key', `${name}.key`], { input: lines });
  }

  send(frames: Buffer): void {
    this.run(['send'], { input: frames });
  }

  /** Sends the frames in parts that start at these indexes, so that each part is stored in rows of its own. */
  sendInParts(name: string, frames: Buffer, starts: number[]): void {
    const each = frames.toString('latin1').split('\0').filter(Boolean);
    starts.forEach((start, part) => {
      this.send(Buffer.from(`${each.slice(start, starts[part + 1]).join('\0')}\0`, 'latin1'));
      this.settle(name);
    });
  }

  /** Waits for the device's verdicts. `status` is what its audit must end with. */
  settle(name: string, status = 0): void {
    this.run(['audit', name, '--wait', '--timeout', '10m'], { status });
  }

  /** Starts another backend on the same database, with these settings. It ends with the stack. */
  async serve(settings: (url: string) => string): Promise<Backend> {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    writeFileSync(join(this.folder, `${port}.toml`), settings(url));
    const env = {
      ...readVariables(join(this.folder, 'backend.env')),
      SEALTRAIL_LISTEN: `127.0.0.1:${port}`,
      SEALTRAIL_CONFIG: `${port}.toml`,
    };
    return { url, process: await this.startBeside(this.program, ['serve'], env) };
  }

  /** Puts a liar that holds a ComC's keys in its place. */
  async breachComc(name: string, lie: string): Promise<void> {
    await this.stopComc(name);
    await this.startBeside(join(dirname(this.program), 'rogue-comc'), ['--dir', `comc/${name}`, '--lie', lie]);
    await this.awaitComc(name, true);
  }

  /** The program must print a line once it listens. */
  private async startBeside(program: string, args: string[], env = {}): Promise<ChildProcess> {
    const child = spawn(program, args, { cwd: this.folder, env: { ...process.env, ...env } });
    let errors = '';
    child.stderr.on('data', (piece) => (errors += String(piece)));
    this.others.push(child);
    await Promise.race([once(child.stdout, 'data'), once(child, 'close')]);
    if (child.exitCode !== null) throw new Error(`${program} ended:\n${errors}`);
    return child;
  }

  /** Starts `sealtrail` in the background. It ends with the stack. */
  spawn(args: string[]): ChildProcess {
    const child = spawn(this.program, args, {
      cwd: this.folder,
      env: { ...process.env, ...this.env },
      stdio: 'ignore',
    });
    this.others.push(child);
    return child;
  }

  async stop(): Promise<void> {
    this.others.forEach((child) => child.kill('SIGKILL'));
    await this.stopOwn();
  }

  private async awaitComc(name: string, reachable: boolean): Promise<void> {
    type List = { comcs: { name: string; reachable: boolean }[] };
    while ((await this.get<List>('/comcs')).comcs.find((comc) => comc.name.endsWith(name))?.reachable !== reachable)
      await setTimeout(100);
  }

  kill(pidFile: string): void {
    process.kill(Number(readFileSync(join(this.folder, pidFile), 'utf8')), 'SIGKILL');
  }

  async stopComc(name: string): Promise<void> {
    this.kill(`comc/${name}/pid`);
    await this.awaitComc(name, false);
  }

  newToken(role: string, ...options: string[]): string {
    return String(this.run(['token', 'create', `the ${role}`, '--role', role, ...options])).trim();
  }
}

/** "reading 1" and so on. After the first-start record, line n has index n until the epoch ends. */
export function readings(count: number): string {
  return Array.from({ length: count }, (_, at) => `reading ${at + 1}\n`).join('');
}
