import { keepPreviousData } from '@tanstack/react-query';
import { ChevronLeft, ChevronRight, ZoomIn, ZoomOut } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import type { Device } from '../../api/types';
import { NO_FILTERS } from '../../lib/filters';
import { capital, indexes, number } from '../../lib/format';
import { useView } from '../../lib/view';
import { IconButton } from '../../ui/controls';
import { Card, Notice } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { around } from './tracks';

import { StripTracks, type InView } from './StripTracks';

const CELLS = 300;
const ZOOM = 4;

export function StripCard({ device, inView }: { device: Device; inView: InView }): ReactNode {
  const view = useView();
  const from = view.number('from');
  const to = view.number('to');
  const at = view.number('at');
  const path = { id: device.id };
  const whole = api.useQuery('get', '/api/v1/devices/{id}/strip', { params: { path, query: { cells: CELLS } } });
  const part = api.useQuery(
    'get',
    '/api/v1/devices/{id}/strip',
    { params: { path, query: { from_index: from, to_index: to, cells: CELLS } } },
    { placeholderData: keepPreviousData },
  );
  const end = whole.data?.last_index ?? 0;
  const shown = { first: from ?? 0, last: Math.max(from ?? 0, to ?? end) };
  const size = shown.last - shown.first + 1;
  const middle = shown.first + size / 2;
  const focus = at !== undefined && at >= shown.first && at <= shown.last ? at : middle;
  const isWhole = from === undefined && to === undefined;
  const show = (centre: number, width: number): void => {
    const { first, last } = around(centre, width, end);
    view.set(first === 0 && last === end ? { from: undefined, to: undefined } : { from: first, to: last });
  };
  if (whole.data && whole.data.highest_verified == null && whole.data.cells.length === 0 && whole.data.beyond == null)
    return null;
  const beyond = whole.data?.beyond;

  const controls = (
    <>
      <span className="muted">{part.data && capital(indexes(part.data.first_index, part.data.last_index))}</span>
      <IconButton label="Earlier" disabled={shown.first === 0} onClick={() => show(middle - size / 2, size)}>
        <ChevronLeft aria-hidden />
      </IconButton>
      <IconButton label="Later" disabled={shown.last >= end} onClick={() => show(middle + size / 2, size)}>
        <ChevronRight aria-hidden />
      </IconButton>
      <IconButton label="Zoom in" onClick={() => show(focus, size / ZOOM)}>
        <ZoomIn aria-hidden />
      </IconButton>
      <IconButton label="Zoom out" disabled={isWhole} onClick={() => show(middle, size * ZOOM)}>
        <ZoomOut aria-hidden />
      </IconButton>
      <button disabled={isWhole} onClick={() => show(0, end + 1)}>
        Whole log
      </button>
    </>
  );
  return (
    <Card title="The log at a glance" aside={controls}>
      <Loaded what="the strip" query={part}>
        {(strip) => (
          <StripTracks
            strip={strip}
            cut={device.expired_below}
            inView={inView}
            onGo={(index) => view.set({ ...NO_FILTERS, live: undefined, at: index })}
            onZoom={({ first, last }) => show((first + last + 1) / 2, last - first + 1)}
          />
        )}
      </Loaded>
      {beyond != null && (
        <Notice tone="bad">
          More findings lie far past the log’s end, from <Link to={`?at=${beyond}`}>index {number(beyond)}</Link> on.
          They are not drawn here.
        </Notice>
      )}
    </Card>
  );
}
