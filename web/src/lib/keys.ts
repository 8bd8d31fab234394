import { useEffect, useEffectEvent } from 'react';

/** Single keys that work anywhere on a page, but in a field or a dialog. */
export function useKeys(keys: Record<string, (() => void) | undefined>): void {
  const press = useEffectEvent((event: KeyboardEvent) => {
    const isTyping = (event.target as Element).closest('input:not([type=checkbox]), textarea, select, dialog');
    const action = keys[event.key];
    if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => press(event);
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, []);
}
