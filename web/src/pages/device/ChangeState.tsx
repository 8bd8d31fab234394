import { useState, type ReactNode } from 'react';
import { client } from '../../api/client';
import type { Device, Service } from '../../api/types';
import { useAction } from '../../api/useAction';
import { keysOf } from '../../lib/format';
import { ActionButton, Field, Form, Segments, TimeField } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Refusal } from '../../ui/states';
import { SERVICES } from '../../words/orders';

const EFFECTS: Record<Service['state'], string> = {
  in_service: 'It is expected to be heard from, and is a finding if it is not.',
  paused: 'It is not silent until the pause ends.',
  in_stock: 'Nothing is expected of it until it is put in service.',
  retired: 'Its heartbeat is no longer awaited. Its log stays, and late entries are still taken.',
};

export function ChangeState({ device }: { device: Device }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button onClick={() => setOpen(true)}>Change state…</button>
      {isOpen && (
        <Dialog title="Change this device’s state" onClose={() => setOpen(false)}>
          {(close) => <StateForm device={device} close={close} />}
        </Dialog>
      )}
    </>
  );
}

function serviceOf(state: Service['state'], until?: number): Service {
  if (state !== 'paused') return { state };
  if (until === undefined) throw new Error('Give the date and time at which the pause ends.');
  return { state, until };
}

function StateForm({ device, close }: { device: Device; close: () => void }): ReactNode {
  const [state, setState] = useState(device.service?.state ?? 'in_service');
  const [until, setUntil] = useState(device.service?.state === 'paused' ? device.service.until : undefined);
  const [seconds, setSeconds] = useState(String(device.heartbeat_seconds));
  const [reason, setReason] = useState('');
  const heartbeat_seconds = Number(seconds) === device.heartbeat_seconds ? undefined : Number(seconds);
  const change = useAction({
    mutationFn: async () =>
      client.POST('/api/v1/devices/{id}/service', {
        params: { path: { id: device.id } },
        body: { service: serviceOf(state, until), heartbeat_seconds, reason },
      }),
    onSuccess: close,
  });
  return (
    <Form onSubmit={() => change.run()}>
      <div className="field">
        <Segments
          label="State"
          value={state}
          options={keysOf(SERVICES).map((key) => [key, SERVICES[key]])}
          onChange={setState}
        />
        <small>{EFFECTS[state]}</small>
      </div>
      {state === 'paused' && <TimeField label="Until" value={until} onChange={setUntil} />}
      <Field
        label="Seconds between heartbeats"
        hint="0 for none. This says what is expected, and does not change the device."
        type="number"
        required
        min={0}
        max={0xffff_ffff}
        value={seconds}
        onChange={setSeconds}
      />
      <Field label="Reason" limit={1000} value={reason} onChange={setReason} />
      <p className="muted">
        This quiets the console and the alerts. An audit is quieted only by an officer’s order, which{' '}
        <code>sealtrail service</code> signs.
      </p>
      <Refusal error={change.error} />
      <div className="row end">
        <button type="button" onClick={close}>
          Cancel
        </button>
        <ActionButton className="primary" disabled={change.isPending}>
          Change state
        </ActionButton>
      </div>
    </Form>
  );
}
