import type { ReactNode } from 'react';
import type { Disclosure } from '../../api/types';
import { entries, runsOf } from '../../lib/format';
import { Fact } from '../../ui/layout';
import { Name } from '../../ui/Text';

/** Exactly which payloads a bundle holds. `devices` is how many it covers, where not all are given. */
export function Disclosures({
  disclosures,
  devices,
}: {
  disclosures: Disclosure[];
  devices?: number | null;
}): ReactNode {
  const more = (devices ?? 0) - disclosures.length;
  return (
    <div className="stack disclosures">
      {disclosures.map(({ device, device_name, disclosed, withheld, gone }) => (
        <dl key={device} className="facts">
          {disclosures.length > 1 && (
            <Fact name="Device">
              <Name>{device_name}</Name> <code className="muted">{device.slice(0, 8)}</code>
            </Fact>
          )}
          <Fact name="Disclosed">{describe(disclosed)}</Fact>
          <Fact name="Withheld">{describe(withheld)}</Fact>
          {gone.count > 0 && <Fact name="Erased or lost">{describe(gone)}</Fact>}
        </dl>
      ))}
      {more > 0 && <p className="muted">The bundle’s report lists the other {more}.</p>}
    </div>
  );
}

function describe({ count, ranges, is_cut }: Disclosure['disclosed']): string {
  return count ? `${entries(count)}, at ${runsOf(ranges)}${is_cut ? ' and further on' : ''}` : 'None';
}

export function disclosedIn(disclosures: Disclosure[]): number {
  return disclosures.reduce((sum, { disclosed }) => sum + disclosed.count, 0);
}
