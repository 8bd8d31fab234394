// Controls for the filters of `lib/filters.ts`. Each change replaces the present step of the browser's history.
import type { ReactNode } from 'react';
import { filtersOf, isByDeviceClock, labelsOf } from '../lib/filters';
import { keysOf } from '../lib/format';
import { isoTime, useView } from '../lib/view';
import { SEVERITIES, VERDICTS } from '../words/labels';
import { SearchBox, Segments, Select, TimeField } from './controls';

/** A new filter starts its list from the top. */
function useFilter(): (name: string, value?: string) => void {
  const view = useView();
  return (name, value) =>
    view.set({ [name]: value, at: undefined, offset: undefined, cursor: undefined }, { replace: true });
}

export function LabelFilter(): ReactNode {
  const view = useView();
  const filter = useFilter();
  return (
    <>
      <SearchBox
        label="Labels, as in site=leeds"
        value={view.text('labels')}
        onChange={(text) => filter('labels', text)}
      />
      {view.text('labels').trim() && !labelsOf(view) && (
        <small className="warn toned" role="status">
          Not applied: write key=value
        </small>
      )}
    </>
  );
}

export function EntryFilters({ label }: { label: string }): ReactNode {
  const { text, verdict, severity } = filtersOf(useView());
  const filter = useFilter();
  return (
    <>
      <SearchBox label={label} value={text ?? ''} onChange={(typed) => filter('text', typed)} />
      <Select
        label="Verdict"
        value={verdict ?? ''}
        options={[['', 'Any verdict'], ...keysOf(VERDICTS).map((key) => [key, VERDICTS[key].name] as const)]}
        onChange={(chosen) => filter('verdict', chosen)}
      />
      <Select
        label="Severity"
        value={String(severity ?? '')}
        options={[
          ['', 'Any severity'],
          ...SEVERITIES.slice(0, -1).map((name, level) => [String(level), level ? `${name} or worse` : name] as const),
        ]}
        onChange={(chosen) => filter('severity', chosen)}
      />
    </>
  );
}

export function FieldFilter(): ReactNode {
  const view = useView();
  const filter = useFilter();
  return (
    <div className="toolbar">
      <SearchBox
        label="Fields, as in user.id=7,error"
        value={view.text('fields')}
        onChange={(text) => filter('fields', text)}
      />
      <SearchBox label="Source, by its start" value={view.text('source')} onChange={(text) => filter('source', text)} />
    </div>
  );
}

export function TimeFilter(): ReactNode {
  const view = useView();
  const filter = useFilter();
  const [since, until] = [view.time('since'), view.time('until')];
  const isByDevice = isByDeviceClock(view);
  return (
    <div className="toolbar times">
      <Segments
        label="Clock"
        value={isByDevice ? 'device' : ''}
        options={[
          ['', 'By arrival'],
          ['device', 'By the device’s clock'],
        ]}
        onChange={(clock) => filter('clock', clock)}
      />
      <TimeField label="From" value={since} onChange={(time) => filter('since', isoTime(time))} />
      <TimeField label="To" value={until} onChange={(time) => filter('until', isoTime(time))} />
      {since !== undefined && until !== undefined && since > until ? (
        <span className="bad toned" role="alert">
          “From” is later than “To”, so nothing can match.
        </span>
      ) : (
        isByDevice && (
          <small className="muted">
            A device’s clock can be wrong, and one that counts from its start has no dates.
          </small>
        )
      )}
    </div>
  );
}
