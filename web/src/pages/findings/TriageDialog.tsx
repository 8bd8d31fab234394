import type { ReactNode } from 'react';
import type { Finding, Triaged } from '../../api/types';
import { useAction } from '../../api/useAction';
import { useDraft } from '../../lib/drafts';
import { count, keysOf, number } from '../../lib/format';
import { Badge } from '../../ui/Badge';
import { ActionButton, Field, Form } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Refusal } from '../../ui/states';
import { FINDINGS } from '../../words/labels';
import { NOTE_LIMIT, REASON_LIMIT, triage } from './triage';

const ACTIONS = {
  acknowledge: {
    verb: 'Acknowledge',
    field: 'Note',
    limit: NOTE_LIMIT,
    effect: 'This records that you have seen them. It changes no verdict, and closes nothing.',
  },
  explain: {
    verb: 'Explain',
    field: 'Reason',
    limit: REASON_LIMIT,
    effect:
      'This closes them in the console, the metrics and the alerts, as having an innocent cause. Audits go on failing until an officer has signed it.',
  },
};

export interface Batch {
  action: keyof typeof ACTIONS;
  /** As they were when the dialog opened. Any that grows meanwhile is left as it is. */
  findings: Finding[];
}

interface Props {
  batch: Batch;
  onDone: (result: Triaged) => void;
  onClose: () => void;
}

export function TriageDialog({ batch, onDone, onClose }: Props): ReactNode {
  return (
    <Dialog title={`${ACTIONS[batch.action].verb} ${count(batch.findings.length, 'finding')}`} onClose={onClose}>
      {(close) => <TriageForm batch={batch} onDone={onDone} onClose={close} />}
    </Dialog>
  );
}

function TriageForm({ batch: { action, findings }, onDone, onClose }: Props): ReactNode {
  const { verb, field, limit, effect } = ACTIONS[action];
  const [text, setText] = useDraft('triage');
  const send = useAction({
    mutationFn: () => triage(action, text, findings),
    onSuccess: (result) => {
      setText('');
      onClose();
      onDone(result);
    },
  });
  const byKind = keysOf(FINDINGS).map((kind) => ({
    kind,
    open: findings.filter((finding) => finding.kind === kind).length,
  }));
  return (
    <Form onSubmit={() => send.run()}>
      <p className="row">
        {byKind
          .filter(({ open }) => open)
          .map(({ kind, open }) => (
            <Badge key={kind} label={{ ...FINDINGS[kind], name: `${FINDINGS[kind].name} × ${number(open)}` }} />
          ))}
        on {count(new Set(findings.map(({ device }) => device)).size, 'device')}
      </p>
      <p>{effect}</p>
      <Field label={field} rows={3} limit={limit} required={action === 'explain'} value={text} onChange={setText} />
      <Refusal error={send.error} />
      <div className="row end">
        <button type="button" disabled={send.isPending} onClick={onClose}>
          Cancel
        </button>
        <ActionButton className="primary" disabled={send.isPending}>
          {verb}
        </ActionButton>
      </div>
    </Form>
  );
}
