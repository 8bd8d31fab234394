import { useRef, useState, type ReactNode } from 'react';
import { useRole } from '../../api/session';
import type { Finding, HistoryItem, TriageAction } from '../../api/types';
import { useAction } from '../../api/useAction';
import { useDraft } from '../../lib/drafts';
import { capital } from '../../lib/format';
import { ActionButton, Field } from '../../ui/controls';
import { Card, Notice } from '../../ui/layout';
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
  // The page follows the finding, and one more forged copy changes none of its words.
  const [seen, setSeen] = useState(finding);
  const send = useAction({
    mutationFn: async (action: TriageAction) => {
      const { skipped } = await triage(action, text, [seen]);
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
      {finding.revision !== seen.revision && (
        <Notice tone="warn" role="alert" action={<button onClick={() => setSeen(finding)}>I have looked again</button>}>
          <strong>This finding has grown since you opened it,</strong> by more indexes or by more copies at the same
          ones. Look at its entries before you acknowledge or explain it.
        </Notice>
      )}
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
