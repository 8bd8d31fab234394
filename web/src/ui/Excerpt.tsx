import type { ReactNode } from 'react';
import { Text } from './Text';

/** More than fits a row on any screen. The entry's own page has the rest. */
const MOST_CHARACTERS = 300;

/** The start of a payload, or the part of it that the search found. */
export function Excerpt({ text, search }: { text: string; search?: string }): ReactNode {
  const { index: found = -1, 0: match = '' } =
    (search ? new RegExp(search.replace(/[$()*+./?[\\\]^{|}]/g, '\\$&'), 'iu').exec(text) : null) ?? {};
  if (found < 0) {
    return (
      <code>
        <Text>{text.slice(0, MOST_CHARACTERS)}</Text>
        {text.length > MOST_CHARACTERS && '…'}
      </code>
    );
  }
  const start = found > 40 ? found - 20 : 0;
  const end = found + match.length;
  return (
    <code>
      {start > 0 && '…'}
      <Text>{text.slice(start, found)}</Text>
      <mark>
        <Text>{text.slice(found, end)}</Text>
      </mark>
      <Text>{text.slice(end, end + MOST_CHARACTERS)}</Text>
    </code>
  );
}
