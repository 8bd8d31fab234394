import { useMutation } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import { body, client, messageOf } from '../../api/client';
import type { Device, Disclosure, ExportRequest } from '../../api/types';
import { useAction } from '../../api/useAction';
import { useDraft } from '../../lib/drafts';
import { number } from '../../lib/format';
import { optionalIndex, parseRanges } from '../../lib/indexes';
import { devicePath, isoTime, useView, type View } from '../../lib/view';
import { ActionButton, Field, Form, TimeField } from '../../ui/controls';
import { DeviceName } from '../../ui/DeviceName';
import { Card, Notice } from '../../ui/layout';
import { Refusal } from '../../ui/states';
import { disclosedIn, Disclosures } from './Disclosures';
import { ExportWarnings } from './ExportWarnings';

const FIELDS = ['first', 'last', 'since', 'until', 'withhold', 'why'];

/** Throws a sentence in the form's own words about whatever makes no sense. */
function requestOf(view: View, checkpoint: string): ExportRequest {
  const first = optionalIndex('The first index', view.text('first'));
  const last = optionalIndex('The last index', view.text('last'));
  const [since, until] = [view.time('since'), view.time('until')];
  if ((first ?? 0) > (last ?? Infinity)) throw new Error('“First index” is above “Last index”.');
  if ((since ?? 0) >= (until ?? Infinity)) throw new Error('“Received from” must be earlier than “Received before”.');
  const withhold = parseRanges(view.text('withhold'));
  return {
    version: 2,
    first_index: first,
    last_index: last,
    since: isoTime(since),
    until: isoTime(until),
    withhold,
    withhold_reason: (withhold.length && view.text('why').trim()) || undefined,
    // A signed note ends with one line break, which pasting tends to lose.
    checkpoint: checkpoint.trim() ? `${checkpoint.trim()}\n` : undefined,
  };
}

interface Plan {
  request: ExportRequest;
  disclosures: Disclosure[];
}

export function ExportForm({ device }: { device: Device }): ReactNode {
  const view = useView();
  const [checkpoint, setCheckpoint] = useDraft(`checkpoint-${device.id}`);
  const [hadCheckpoint] = useState(!!checkpoint);
  const form = JSON.stringify([...FIELDS.map(view.text), checkpoint]);
  const review = useMutation({
    mutationFn: async ({ despite_mismatch }: { form: string; despite_mismatch?: boolean }): Promise<Plan> => {
      const request = { ...requestOf(view, checkpoint), despite_mismatch };
      const disclosures = await body(
        client.POST('/api/v1/devices/{id}/export-preview', { params: { path: { id: device.id } }, body: request }),
      );
      return { request, disclosures };
    },
  });
  // Neither a review nor a bundle stays on the page once the form says something else.
  const { data: plan, error } = review.variables?.form === form && !view.text('job') ? review : {};
  const set = (name: string, value?: string): void =>
    view.set({ [name]: value, job: undefined, reviewed: undefined }, { replace: true });
  const bound = (name: string): { value: string; onChange: (value: string) => void } => ({
    value: view.text(name),
    onChange: (value) => set(name, value),
  });
  return (
    <Card title="New bundle" aside={<Link to="/export">Choose another device</Link>}>
      <Form onSubmit={() => review.mutate({ form })}>
        <p>
          From the log of{' '}
          <Link className="strong" to={devicePath(device.id)}>
            <DeviceName device={device} />
          </Link>
          {device.highest_index != null && `, which has verified up to index ${number(device.highest_index)}`}. Leave
          the range empty for the whole log.
        </p>
        <ExportWarnings device={device} />
        <div className="fields">
          <Field label="First index" inputMode="numeric" placeholder="The start" {...bound('first')} />
          <Field label="Last index" inputMode="numeric" placeholder="The end" {...bound('last')} />
          <TimeField
            label="Received from"
            value={view.time('since')}
            onChange={(time) => set('since', isoTime(time))}
          />
          <TimeField
            label="Received before"
            value={view.time('until')}
            onChange={(time) => set('until', isoTime(time))}
          />
        </div>
        <Field
          label="Withhold entries"
          hint="Indexes and ranges, such as 7, 10-20. Their payloads are left out; the bundle says so, and still proves that they exist."
          {...bound('withhold')}
        />
        {view.text('withhold') && <Field label="Reason, for the report" limit={1000} {...bound('why')} />}
        <details open={hadCheckpoint}>
          <summary>Add the other party’s checkpoint</summary>
          <Field
            label="Checkpoint"
            rows={5}
            hint="Paste it whole. The bundle then proves that the ledger extends it. That the bundle is complete rests on the witnesses in their trust file."
            value={checkpoint}
            onChange={(text) => {
              setCheckpoint(text);
              set('job');
            }}
          />
        </details>

        <div>
          <button className={plan || view.text('job') ? undefined : 'primary'} disabled={review.isPending}>
            {review.isPending ? 'Reading the log…' : 'Review what it discloses'}
          </button>
        </div>
        {error && messageOf(error).includes('despite_mismatch') ? (
          <Notice
            tone="bad"
            role="alert"
            action={
              <button type="button" onClick={() => review.mutate({ form, despite_mismatch: true })}>
                Export what is left, with the finding
              </button>
            }
          >
            The ledger has lost or changed entries that may be this device’s, so a bundle could pass for whole when it
            is not.
          </Notice>
        ) : (
          <Refusal error={error} />
        )}
        {plan && <Review device={device} plan={plan} />}
      </Form>
    </Card>
  );
}

function Review({ device, plan: { request, disclosures } }: { device: Device; plan: Plan }): ReactNode {
  const view = useView();
  const start = useAction({
    mutationFn: () =>
      body(client.POST('/api/v1/devices/{id}/export-jobs', { params: { path: { id: device.id } }, body: request })),
    onSuccess: ({ id }) => view.set({ job: id, reviewed: disclosedIn(disclosures) }, { replace: true }),
  });
  return (
    <section className="stack review" aria-label="Review">
      <Disclosures disclosures={disclosures} />
      <p className="muted">
        Records of restarts, key changes and lost entries are always disclosed, also next to the range: they explain its
        gaps. Entries of the range that arrive before the build are disclosed too: you will be told before you download.
        {request.checkpoint && ' The bundle will prove that the ledger extends the other party’s checkpoint.'}
      </p>
      <Refusal error={start.error} />
      <div>
        <ActionButton type="button" className="primary" disabled={start.isPending} onClick={() => start.run()}>
          Build this bundle
        </ActionButton>
      </div>
    </section>
  );
}
