import { number, pad } from './format';
import type { Zone } from './preferences';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

function offsetOf(time: number, zone: Zone): number {
  return zone === 'utc' ? 0 : -new Date(time).getTimezoneOffset();
}

/** "UTC", "UTC+05:30". */
export function zoneName(time: number, zone: Zone): string {
  const offset = offsetOf(time, zone);
  const minutes = Math.abs(offset);
  return offset === 0 ? 'UTC' : `UTC${offset > 0 ? '+' : '−'}${pad(Math.floor(minutes / 60))}:${pad(minutes % 60)}`;
}

/** Whether the clock shows this time twice, as when summer time ends. */
export function isAmbiguous(time: number, zone: Zone): boolean {
  return offsetOf(time - HOUR, zone) > offsetOf(time + HOUR, zone);
}

/** "2031-04-05 06:07:08", with ".009" if `precise`. */
export function clock(time: number, zone: Zone, precise = false): string {
  const shifted = new Date(time + offsetOf(time, zone) * MINUTE);
  if (Number.isNaN(shifted.getTime())) return 'out of range';
  return shifted
    .toISOString()
    .replace('T', ' ')
    .slice(0, precise ? -1 : -5);
}

/** "up 3 d 04:05:06.007". It cannot be taken for a date. */
export function uptime(time: number): string {
  const days = Math.floor(time / DAY);
  return `up ${days ? `${number(days)} d ` : ''}${new Date(time % DAY).toISOString().slice(11, -1)}`;
}

/** A length of time in its largest fitting unit. */
export function duration(time: number): string {
  if (time < 2 * MINUTE) return `${Math.max(0, Math.floor(time / 1000))} s`;
  if (time < 2 * HOUR) return `${Math.floor(time / MINUTE)} min`;
  return time < 2 * DAY ? `${Math.floor(time / HOUR)} h` : `${number(Math.floor(time / DAY))} days`;
}

/** Reads the value of a datetime-local input as a time in `zone`. */
export function fromInput(value: string, zone: Zone): number | undefined {
  const time = Date.parse(zone === 'utc' ? `${value}Z` : value);
  return value && !Number.isNaN(time) ? time : undefined;
}

export function toInput(time: number | undefined, zone: Zone): string {
  return time === undefined ? '' : clock(time, zone).replace(' ', 'T');
}
