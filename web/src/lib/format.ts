const GROUPED = new Intl.NumberFormat('en');

export function number(value: number): string {
  return GROUPED.format(value);
}

/** "1 entry", "2,000 entries". */
export function count(value: number, one: string, many = `${one}s`): string {
  return `${number(value)} ${value === 1 ? one : many}`;
}

export function entries(value: number): string {
  return count(value, 'entry', 'entries');
}

/** "index 7", "indexes 10 to 20". */
export function indexes(first: number, last: number): string {
  return first === last ? `index ${number(first)}` : `indexes ${number(first)} to ${number(last)}`;
}

/** "3; 7 to 9". */
export function runsOf(ranges: { first: number; last: number }[]): string {
  return ranges
    .map(({ first, last }) => (first === last ? number(first) : `${number(first)} to ${number(last)}`))
    .join('; ');
}

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function pad(value: number, width = 2): string {
  return String(value).padStart(width, '0');
}

export function keysOf<K extends string>(record: Record<K, unknown>): K[] {
  return Object.keys(record) as K[];
}
