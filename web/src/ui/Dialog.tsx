import { useEffect, useId, useRef, useState, type ReactNode } from 'react';
import { ActionButton } from './controls';
import { Refusal } from './states';

interface DialogProps {
  title: string;
  onClose: () => void;
  /** Gets a function that closes the dialog and gives the focus back to where it was. */
  children: (close: () => void) => ReactNode;
}

export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => dialog.current?.showModal(), [dialog]);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <div className="stack">
        <h2 id={id}>{title}</h2>
        {children(() => dialog.current?.close())}
      </div>
    </dialog>
  );
}

interface ConfirmProps {
  verb: string;
  title: string;
  action: () => Promise<unknown>;
  children: ReactNode;
}

/** A button that says what it will do, and asks before it does. */
export function Confirm({ verb, title, action, children }: ConfirmProps): ReactNode {
  const [asking, setAsking] = useState<{ busy?: boolean; error?: unknown }>();
  const run = (close: () => void): void => {
    setAsking({ busy: true });
    action().then(close, (error: unknown) => setAsking({ error }));
  };
  return (
    <>
      <button onClick={() => setAsking({})}>{verb}…</button>
      {asking && (
        <Dialog title={title} onClose={() => setAsking(undefined)}>
          {(close) => (
            <>
              <div>{children}</div>
              <Refusal error={asking.error} />
              <div className="row end">
                <button onClick={close}>Cancel</button>
                <ActionButton className="danger" disabled={asking.busy} onClick={() => run(close)}>
                  {verb}
                </ActionButton>
              </div>
            </>
          )}
        </Dialog>
      )}
    </>
  );
}
