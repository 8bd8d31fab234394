import { ChevronLeft, ChevronRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { number } from '../lib/format';
import { useView } from '../lib/view';
import { IconButton } from './controls';

export const PAGE_SIZE = 50;

/** Pages through a list by the `offset` of the URL. */
export function Pager({ total }: { total: number }): ReactNode {
  const view = useView();
  const offset = view.number('offset') ?? 0;
  const go = (to: number): void => view.set({ offset: to > 0 ? to : undefined });
  if (offset === 0 && total <= PAGE_SIZE) return null;
  return (
    <nav className="pager" aria-label="Pages">
      <span className="muted">
        {total
          ? `${number(offset + 1)} to ${number(Math.min(total, offset + PAGE_SIZE))} of ${number(total)}`
          : 'Past the end'}
      </span>
      <IconButton label="Previous page" disabled={offset === 0} onClick={() => go(total && offset - PAGE_SIZE)}>
        <ChevronLeft aria-hidden />
      </IconButton>
      <IconButton label="Next page" disabled={offset + PAGE_SIZE >= total} onClick={() => go(offset + PAGE_SIZE)}>
        <ChevronRight aria-hidden />
      </IconButton>
    </nav>
  );
}

/** Pages through a list that starts with its newest item, by a cursor kept in the URL under `name`. */
export function OlderPager({ name, next }: { name: string; next?: number | string | null }): ReactNode {
  const view = useView();
  const isFirst = !view.text(name);
  if (isFirst && next == null) return null;
  return (
    <div className="pager">
      <button disabled={isFirst} onClick={() => view.set({ [name]: undefined })}>
        Newest
      </button>
      <button disabled={next == null} onClick={() => view.set({ [name]: next ?? undefined })}>
        Older
      </button>
    </div>
  );
}
