import { useMutation } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { body, client } from '../../api/client';
import type { Declared, Device } from '../../api/types';
import { useAction } from '../../api/useAction';
import { count, indexes, number, runsOf } from '../../lib/format';
import { optionalIndex } from '../../lib/indexes';
import { ActionButton, Field, Form, Segments, TimeField } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/layout';
import { Refusal } from '../../ui/states';

const GAPS_SHOWN = 10;

export function DeclareCompromise({ device }: { device: Device }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button onClick={() => setOpen(true)}>Declare compromised…</button>
      {isOpen && (
        <Dialog title="Declare this device compromised" onClose={() => setOpen(false)}>
          {(close) => <DeclarationForm device={device} close={close} />}
        </Dialog>
      )}
    </>
  );
}

interface Draft {
  by: 'index' | 'time';
  index: string;
  time?: number;
}

function startOf({ by, index, time }: Draft): { from_index: number } | { from_time: number } {
  if (by === 'time') {
    if (time === undefined)
      throw new Error('Give the date and time from which the device may have been in other hands.');
    return { from_time: time };
  }
  const from = optionalIndex('The index', index);
  if (from === undefined) throw new Error('Give the first index that an intruder may have signed.');
  return { from_index: from };
}

function DeclarationForm({ device, close }: { device: Device; close: () => void }): ReactNode {
  const [draft, setDraft] = useState<Draft>({ by: 'index', index: '' });
  const [reason, setReason] = useState('');
  const post = async (preview: boolean): Promise<Declared> =>
    body(
      client.POST('/api/v1/devices/{id}/compromises', {
        params: { path: { id: device.id } },
        body: { ...startOf(draft), reason, preview },
      }),
    );
  const preview = useMutation({ mutationFn: () => post(true) });
  const declare = useAction({ mutationFn: () => post(false), onSuccess: close });
  // What is confirmed must be what was previewed.
  const change = (changes: Partial<Draft>): void => {
    setDraft({ ...draft, ...changes });
    preview.reset();
  };
  return (
    <Form onSubmit={() => preview.mutate()}>
      <p>
        Say from when an intruder may have held the device. Entries from there on will show as “After compromise”, and
        no longer as verified. The declaration goes into the ledger, and can be withdrawn.
      </p>
      <Segments
        label="Start"
        value={draft.by}
        options={[
          ['index', 'From an index'],
          ['time', 'From a time'],
        ]}
        onChange={(by) => change({ by })}
      />
      {draft.by === 'index' ? (
        <Field
          label="First index in doubt"
          inputMode="numeric"
          value={draft.index}
          onChange={(index) => change({ index })}
        />
      ) : (
        <div>
          <TimeField label="Received from" value={draft.time} onChange={(time) => change({ time })} />
          <small className="below">
            This goes by when the backend received each entry, since an intruder can set the device’s clock.
          </small>
        </div>
      )}
      <Field label="Reason" limit={1000} value={reason} onChange={setReason} />
      {preview.data && <Effect device={device} declared={preview.data} />}
      <Refusal error={preview.error ?? declare.error} />
      <div className="row end">
        <button type="button" onClick={close}>
          Cancel
        </button>
        <button className={preview.data ? undefined : 'primary'}>Show what it affects</button>
        <ActionButton
          type="button"
          className="danger"
          disabled={!preview.data || declare.isPending}
          onClick={() => declare.run()}
        >
          Declare compromised
        </ActionButton>
      </div>
    </Form>
  );
}

function Effect({
  device,
  declared: { declaration, affected, gaps },
}: {
  device: Device;
  declared: Declared;
}): ReactNode {
  const { first_index: first, last_index: last } = affected;
  return (
    <Notice tone="taint" role="status">
      <strong>
        {first == null || last == null
          ? 'This affects no entry so far'
          : `This affects ${count(affected.entries, 'verified entry', 'verified entries')}, at ${indexes(first, last)}`}
      </strong>
      , and every entry still to come from index {number(declaration.from_index)} on.{' '}
      {device.forward_secure
        ? 'Earlier entries stand, because the device had already erased their keys.'
        : 'This device is not forward-secure, so earlier entries stand only if a checkpoint covered them before the compromise.'}
      {gaps.length > 0 && (
        <p>
          <strong>It also opens {count(gaps.length, '“Missing” finding')},</strong> at{' '}
          {runsOf(gaps.slice(0, GAPS_SHOWN))}
          {gaps.length > GAPS_SHOWN && ' and more'}. A restart that an intruder may have signed no longer explains the
          gap before it.
        </p>
      )}
    </Notice>
  );
}
