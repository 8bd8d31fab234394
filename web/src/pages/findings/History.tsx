import { useRef, type ReactNode } from 'react';
import { useRole } from '../../api/session';
import type { Finding, HistoryItem, TriageAction } from '../../api/types';
import { useAction } from '../../api/useAction';
import { useDraft } from '../../lib/drafts';
import { capital } from '../../lib/format';
import { ActionButton, Field } from '../../ui/controls';
import { Card } from '../../ui/layout';
import { Refusal } from '../../ui/states';
import { Name, Text } from '../../ui/Text';
import { Time } from '../../ui/Time';
import { NOTE_LIMIT, triage } from './triage';

export function History({ finding, history }: { finding: Finding; history: HistoryItem[] }): ReactNode {
  return (
    <Card title="History">
      <ol className="history">
        {history.map(({ time, action, actor, text }, at) => (
          <li key={at}>
            <strong>{capital(action)}</strong>
            {actor != null && (
              <>
                {' '}
                by <Name>{actor}</Name>
              </>
            )}
            <small className="below">
              <Time at={time} />
            </small>
            {text.split('\n').map((line, number) => (
              <p key={number}>
                <Text>{line}</Text>
              </p>
            ))}
          </li>
        ))}
      </ol>
      {useRole('auditor') && <NoteForm finding={finding} />}
    </Card>
  );
}

const DONE: Record<TriageAction, string> = {
  note: 'The note is added.',
  acknowledge: 'Acknowledged.',
  explain: 'Explained.',
  reopen: 'It is open again.',
};

function NoteForm({ finding }: { finding: Finding }): ReactNode {
  const [text, setText] = useDraft(`note-${finding.id}`);
  const outcome = useRef<HTMLSpanElement>(null);
  const send = useAction({
    mutationFn: async (action: TriageAction) => {
      const { skipped } = await triage(action, text, [finding]);
      if (skipped[0]) throw new Error(skipped[0].why);
      return action;
    },
    onSuccess: () => {
      setText('');
      // The button that had the focus is about to go, or to be disabled.
      outcome.current?.focus();
    },
  });
  const isOpen = finding.resolved == null && !finding.explanation;
  const button = (action: TriageAction, name: string): ReactNode => (
    <ActionButton
      disabled={[...text].length > NOTE_LIMIT || (action !== 'acknowledge' && !text.trim())}
      onClick={() => send.run(action)}
    >
      {name}
    </ActionButton>
  );
  return (
    <>
      <Field
        label="Note"
        rows={2}
        limit={NOTE_LIMIT}
        hint={
          isOpen &&
          'Acknowledging records that you have seen this, and closes nothing. Explaining closes it, with the note as the reason.'
        }
        value={text}
        onChange={setText}
      />
      <Refusal error={send.error} />
      <div className="row">
        {button('note', 'Add note')}
        {finding.acknowledged_by == null && !finding.explanation && button('acknowledge', 'Acknowledge')}
        {isOpen && button('explain', 'Explain')}
        {finding.explanation && finding.resolved == null && button('reopen', 'Reopen')}
        <span ref={outcome} tabIndex={-1} className="muted" role="status">
          {send.data && DONE[send.data]}
        </span>
      </div>
    </>
  );
}
