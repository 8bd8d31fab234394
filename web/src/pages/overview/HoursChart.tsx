import type { ReactNode } from 'react';
import { Bar, BarChart, CartesianGrid, Tooltip, XAxis, YAxis } from 'recharts';
import type { Hour } from '../../api/types';
import { number } from '../../lib/format';
import { zone } from '../../lib/preferences';
import { useStore } from '../../lib/store';
import { clock, zoneName } from '../../lib/time';
import { Badge } from '../../ui/Badge';
import { VERDICTS } from '../../words/labels';

const COMPACT = new Intl.NumberFormat('en', { notation: 'compact' });

/** Each verdict has a scale of its own, or one tampered entry would vanish beside a million verified. */
export default function HoursChart({ hours }: { hours: Hour[] }): ReactNode {
  return (
    <div className="halves">
      <Series hours={hours} verdict="verified" />
      <Series hours={hours} verdict="tampered" />
    </div>
  );
}

function Series({ hours, verdict }: { hours: Hour[]; verdict: 'verified' | 'tampered' }): ReactNode {
  const chosen = useStore(zone);
  const label = VERDICTS[verdict];
  const total = hours.reduce((sum, hour) => sum + hour[verdict], 0);
  return (
    <figure className={`chart ${label.tone}`}>
      <figcaption className="row">
        <Badge label={label} quiet /> <span className="muted">{number(total)} in all</span>
      </figcaption>
      <BarChart responsive width="100%" height={120} data={hours} aria-label={`${label.name} entries in each hour`}>
        <CartesianGrid vertical={false} />
        <XAxis
          dataKey="start"
          height={20}
          interval={5}
          tickLine={false}
          tickFormatter={(start: number) => clock(start, chosen).slice(11, 16)}
        />
        <YAxis
          width={38}
          tickCount={3}
          allowDecimals={false}
          axisLine={false}
          tickLine={false}
          tickFormatter={(value: number) => COMPACT.format(value)}
        />
        <Tooltip
          isAnimationActive={false}
          content={({ label: start, payload }) =>
            typeof start === 'number' && (
              <div className="tooltip" role="status">
                {number(Number(payload[0]?.value ?? 0))} in the hour from {clock(start, chosen).slice(11, 16)}{' '}
                {zoneName(start, chosen)}
              </div>
            )
          }
        />
        <Bar
          dataKey={verdict}
          fill="currentColor"
          isAnimationActive={false}
          minPointSize={(value) => (value ? 3 : 0)}
        />
      </BarChart>
    </figure>
  );
}
