import type { ReactNode } from 'react';
import type { Entry } from '../api/types';
import { zone } from '../lib/preferences';
import { useStore } from '../lib/store';
import { clock, duration, isAmbiguous, uptime, zoneName } from '../lib/time';

interface Style {
  precise?: boolean;
  /** Leaves the zone out, where a column's heading gives it. */
  bare?: boolean;
}

export function Time({ at, precise, bare }: { at: number } & Style): ReactNode {
  const chosen = useStore(zone);
  return (
    <span className="time">
      {clock(at, chosen, precise)}
      {(!bare || isAmbiguous(at, chosen)) && <span className="zone"> {zoneName(at, chosen)}</span>}
    </span>
  );
}

export function DeviceTime({ entry, ...style }: { entry: Entry } & Style): ReactNode {
  if (entry.device_time_is_unix) return <Time at={entry.device_time} {...style} />;
  return <span className="time">{uptime(entry.device_time)}</span>;
}

/** `now` is the backend's clock, since the browser's may be wrong. */
export function Ago({ at, now }: { at: number; now: number }): ReactNode {
  const chosen = useStore(zone);
  return (
    <span className="time" title={`${clock(at, chosen)} ${zoneName(at, chosen)}`}>
      {duration(now - at)} ago
    </span>
  );
}

export function useZoneLabel(): string {
  return useStore(zone) === 'utc' ? 'UTC' : 'local';
}
