import type { ReactNode } from 'react';
import type { Entry } from '../../api/types';
import { number } from '../../lib/format';
import { Excerpt } from '../../ui/Excerpt';
import { Name, Text } from '../../ui/Text';
import { describeRecord, isRestart } from '../../words/entries';

/** An entry in one line. */
export function Message({ entry, search }: { entry: Entry; search?: string }): ReactNode {
  const record = describeRecord(entry);
  if (record)
    return (
      <span className={isRestart(entry) ? 'record strong' : 'record'}>
        <Text>{record}</Text>
      </span>
    );
  return (
    <>
      {entry.source && (
        <small className="muted source">
          <Name>{entry.source}</Name>{' '}
        </small>
      )}
      {entry.part && <small className="muted">part {number(entry.part.number + 1)} </small>}
      <Excerpt text={entry.payload} search={search} />
    </>
  );
}
