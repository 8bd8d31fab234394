import type { ReactNode } from 'react';
import type { Device } from '../api/types';
import { Name } from './Text';

/** A replacement may bear the same name, so the unit that it replaced says so. */
export function DeviceName({ device }: { device: Device }): ReactNode {
  return (
    <span>
      <Name>{device.name}</Name>
      {device.replaced_by && <small className="muted"> (replaced unit {device.id.slice(0, 8)})</small>}
    </span>
  );
}
