import type { ReactNode } from 'react';
import type { Entry } from '../../api/types';
import { Excerpt } from '../../ui/Excerpt';
import { Text } from '../../ui/Text';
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
  return <Excerpt text={entry.payload} search={search} />;
}
