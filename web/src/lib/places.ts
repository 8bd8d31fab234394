// Where the reader was, so that going back leads there.
import { useLayoutEffect, useRef } from 'react';
import { NavigationType, useLocation, useNavigationType } from 'react-router';

/** A page that does not grow long enough in this many milliseconds stays where it is. */
const PATIENCE = 3000;

const lastQueries = new Map<string, string>();
/** By the key of a step in the browser's history. */
const offsets = new Map<string, number>();

/** A page's address, with the filters that it last had. */
export function lastAddress(path: string): string {
  return path + (lastQueries.get(path) ?? '');
}

export function useIsReturn(): boolean {
  return useNavigationType() === NavigationType.Pop;
}

/** Starts a new page at its top, and puts a page that is returned to where it was. */
export function usePlaces(): void {
  const { key, pathname, search } = useLocation();
  const isReturn = useIsReturn();
  const shown = useRef(pathname);
  useLayoutEffect(() => {
    history.scrollRestoration = 'manual';
    lastQueries.set(pathname, search);
    const offset = isReturn ? offsets.get(key) : undefined;
    if (shown.current !== pathname) scrollTo(0, 0);
    shown.current = pathname;
    const stopRestoring = offset ? restore(offset) : undefined;
    const remember = (): unknown => offsets.set(key, scrollY);
    if (!offset) remember();
    addEventListener('scroll', remember);
    return () => {
      stopRestoring?.();
      removeEventListener('scroll', remember);
    };
  }, [key, pathname, search, isReturn]);
}

/** Scrolls there as soon as the page is long enough. Gives a function that stops trying. */
function restore(offset: number): () => void {
  const growth = new ResizeObserver(() => {
    scrollTo(0, offset);
    if (Math.abs(scrollY - offset) < 1) growth.disconnect();
  });
  growth.observe(document.body);
  setTimeout(() => growth.disconnect(), PATIENCE);
  return () => growth.disconnect();
}
