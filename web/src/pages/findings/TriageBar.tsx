import { useEffect, useRef, useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import type { Finding, FindingQuery, Triaged } from '../../api/types';
import { useAction } from '../../api/useAction';
import { count, number } from '../../lib/format';
import { useKeys } from '../../lib/keys';
import { Notice } from '../../ui/layout';
import { Refusal } from '../../ui/states';
import { Text } from '../../ui/Text';
import { allMatching, MOST_AT_ONCE } from './triage';
import { TriageDialog, type Batch } from './TriageDialog';

const SKIPPED_SHOWN = 5;

interface Props {
  query: FindingQuery;
  total: number;
  selected: Finding[];
  onDone: () => void;
}

/** Acts on the selected findings, or else on all that match the filters. */
export function TriageBar({ query, total, selected, onDone }: Props): ReactNode {
  const [batch, setBatch] = useState<Batch>();
  const [result, setResult] = useState<Triaged & Pick<Batch, 'action'>>();
  const gather = useAction({
    mutationFn: async (action: Batch['action']) => ({
      action,
      findings: selected.length ? selected : await allMatching(query),
    }),
    onSuccess: setBatch,
  });
  const isIdle = total === 0 && selected.length === 0;
  useKeys(isIdle ? {} : { a: () => gather.run('acknowledge'), e: () => gather.run('explain') });
  const which = selected.length
    ? `${number(selected.length)} selected`
    : total > MOST_AT_ONCE
      ? `the first ${number(MOST_AT_ONCE)}`
      : `all ${number(total)}`;
  return (
    <>
      {!isIdle && (
        <div className="toolbar">
          <button onClick={() => gather.run('acknowledge')}>Acknowledge {which}…</button>
          <button onClick={() => gather.run('explain')}>Explain {which}…</button>
          <small className="muted push wide-only">
            <kbd>j</kbd> <kbd>k</kbd> move · <kbd>x</kbd> select · <kbd>a</kbd> acknowledge · <kbd>e</kbd> explain
          </small>
        </div>
      )}
      <Refusal error={gather.error} />
      {result && <Outcome result={result} />}
      {batch && (
        <TriageDialog
          batch={batch}
          onClose={() => setBatch(undefined)}
          onDone={(done) => {
            setResult({ ...done, action: batch.action });
            onDone();
          }}
        />
      )}
    </>
  );
}

/** It takes the focus, since the button that had it may be gone. */
function Outcome({ result }: { result: Triaged & Pick<Batch, 'action'> }): ReactNode {
  const { action, done, skipped } = result;
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => box.current?.focus(), [result]);
  return (
    <div ref={box} tabIndex={-1} className="outcome">
      <Notice tone={skipped.length ? 'warn' : 'plain'} role="status">
        <strong>
          {count(done.length, 'finding')} {action === 'explain' ? 'explained' : 'acknowledged'}.
        </strong>{' '}
        {skipped.length > 0 && `Left as they were: ${number(skipped.length)}.`}
        {skipped.slice(0, SKIPPED_SHOWN).map(({ id, why }) => (
          <p key={id}>
            <Link to={`/findings/${id}`}>Finding {id}</Link>: <Text>{why}</Text>
          </p>
        ))}
      </Notice>
    </div>
  );
}
