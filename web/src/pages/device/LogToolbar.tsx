import { Radio, SlidersHorizontal } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { NO_FILTERS } from '../../lib/filters';
import { parseIndex } from '../../lib/indexes';
import { useView } from '../../lib/view';
import { Form, IconButton } from '../../ui/controls';
import { EntryFilters, FieldFilter, TimeFilter } from '../../ui/filters';

const MORE = ['since', 'until', 'fields', 'source'];

interface Props {
  isLive: boolean;
  /** Where the log stays when the live tail is switched off. */
  lastIndex?: number;
}

export function LogToolbar({ isLive, lastIndex }: Props): ReactNode {
  const view = useView();
  const [wantsMore, setWantsMore] = useState(false);
  const showsMore = wantsMore || MORE.some(view.text);
  const toggleMore = (): void => {
    setWantsMore(!showsMore);
    if (showsMore) view.set(Object.fromEntries(MORE.map((name) => [name, undefined])));
  };
  return (
    <>
      <div className="toolbar">
        <EntryFilters label="Search the log" />
        <IconButton label="Filter by time, field or source" aria-pressed={showsMore} onClick={toggleMore}>
          <SlidersHorizontal aria-hidden />
        </IconButton>
        <Jump onJump={(at) => view.set({ ...NO_FILTERS, live: undefined, at })} />
        <button
          aria-pressed={isLive}
          onClick={() => view.set({ live: isLive ? undefined : 'on', at: isLive ? lastIndex : undefined })}
        >
          <Radio aria-hidden /> Live tail
        </button>
      </div>
      {showsMore && (
        <>
          <FieldFilter />
          <TimeFilter />
        </>
      )}
    </>
  );
}

function Jump({ onJump }: { onJump: (index: number) => void }): ReactNode {
  const [text, setText] = useState('');
  const index = parseIndex(text);
  return (
    <Form className="jump push" onSubmit={() => index !== undefined && onJump(index)}>
      <input
        aria-label="Go to index"
        placeholder="Go to index"
        inputMode="numeric"
        value={text}
        ref={(input) => input?.setCustomValidity(index === undefined ? 'Give a whole number, such as 1200.' : '')}
        onChange={(event) => setText(event.target.value)}
      />
      <button>Go</button>
    </Form>
  );
}
