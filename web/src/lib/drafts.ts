// Text that somebody has typed and not sent. It outlasts Back and a reload, and ends with the tab or at sign-out.
import { useState } from 'react';
import { withStorage } from './store';

const PREFIX = 'sealtrail.draft.';

/** `name` must not change while the component lives. */
export function useDraft(name: string): [string, (text: string) => void] {
  const key = PREFIX + name;
  const [text, setText] = useState(() => withStorage(() => sessionStorage.getItem(key)) ?? '');
  const change = (next: string): void => {
    setText(next);
    withStorage(() => (next ? sessionStorage.setItem(key, next) : sessionStorage.removeItem(key)));
  };
  return [text, change];
}

export function forgetDrafts(): void {
  withStorage(() =>
    Object.keys(sessionStorage)
      .filter((key) => key.startsWith(PREFIX))
      .forEach((key) => sessionStorage.removeItem(key)),
  );
}
