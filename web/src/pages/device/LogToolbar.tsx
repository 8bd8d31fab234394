import { CalendarRange, Radio } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { keysOf } from '../../lib/format';
import { parseIndex } from '../../lib/indexes';
import { isoTime, useView, type View } from '../../lib/view';
import { Form, IconButton, SearchBox, Select, TimeField } from '../../ui/controls';
import { SEVERITIES, VERDICTS } from '../../words/labels';
import type { Filters } from './useLog';

export const NO_FILTERS = {
  text: undefined,
  verdict: undefined,
  severity: undefined,
  since: undefined,
  until: undefined,
};

export function filtersOf(view: View): Filters {
  const until = view.time('until');
  return {
    text: view.text('text') || undefined,
    verdict: view.choice('verdict', keysOf(VERDICTS)),
    severity: view.number('severity'),
    received_from: view.time('since'),
    // The field has whole seconds, and its last second counts in full.
    received_to: until === undefined ? undefined : until + 999,
  };
}

/** `lastIndex` is where the log stays when the live tail is switched off. */
export function LogToolbar({ lastIndex }: { lastIndex?: number }): ReactNode {
  const view = useView();
  const filters = filtersOf(view);
  const isLive = view.text('live') === 'on';
  const [wantsTimes, setWantsTimes] = useState(false);
  const showsTimes = wantsTimes || !!(filters.received_from ?? filters.received_to);
  const filter = (name: string, value?: string): void => view.set({ [name]: value, at: undefined }, { replace: true });
  const toggleTimes = (): void => {
    setWantsTimes(!showsTimes);
    if (showsTimes) view.set({ since: undefined, until: undefined });
  };
  return (
    <>
      <div className="toolbar">
        <SearchBox label="Search the log" value={filters.text ?? ''} onChange={(text) => filter('text', text)} />
        <Select
          label="Verdict"
          value={filters.verdict ?? ''}
          options={[['', 'Any verdict'], ...keysOf(VERDICTS).map((key) => [key, VERDICTS[key].name] as const)]}
          onChange={(verdict) => filter('verdict', verdict)}
        />
        <Select
          label="Severity"
          value={String(filters.severity ?? '')}
          options={[
            ['', 'Any severity'],
            ...SEVERITIES.slice(0, -1).map(
              (name, level) => [String(level), level ? `${name} or worse` : name] as const,
            ),
          ]}
          onChange={(severity) => filter('severity', severity)}
        />
        <IconButton label="Filter by arrival time" aria-pressed={showsTimes} onClick={toggleTimes}>
          <CalendarRange aria-hidden />
        </IconButton>
        <Jump onJump={(at) => view.set({ ...NO_FILTERS, live: undefined, at })} />
        <button
          aria-pressed={isLive}
          onClick={() => view.set({ live: isLive ? undefined : 'on', at: isLive ? lastIndex : undefined })}
        >
          <Radio aria-hidden /> Live tail
        </button>
      </div>
      {showsTimes && (
        <div className="toolbar">
          <TimeField
            label="Received from"
            value={view.time('since')}
            onChange={(time) => filter('since', isoTime(time))}
          />
          <TimeField
            label="Received to"
            value={view.time('until')}
            onChange={(time) => filter('until', isoTime(time))}
          />
        </div>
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
