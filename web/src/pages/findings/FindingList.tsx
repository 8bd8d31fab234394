import { Check, ChevronRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useComcNames } from '../../api/hooks';
import type { Finding } from '../../api/types';
import { Badge } from '../../ui/Badge';
import { Name, Text } from '../../ui/Text';
import { Time } from '../../ui/Time';
import { explain } from '../../words/findings';
import { FINDINGS } from '../../words/labels';

interface Props {
  findings: Finding[];
  /** All are about the device whose page this is. */
  ofOneDevice?: boolean;
  withTimes?: boolean;
  selection?: { selected: Finding[]; toggle: (finding: Finding) => void };
}

export function FindingList({ findings, ofOneDevice, withTimes, selection }: Props): ReactNode {
  const nameComc = useComcNames();
  return (
    <ul className="findings">
      {findings.map((finding) => (
        <li key={finding.id}>
          {selection && (
            <input
              type="checkbox"
              aria-label={`Select finding ${finding.id}`}
              checked={selection.selected.some(({ id }) => id === finding.id)}
              onChange={() => selection.toggle(finding)}
            />
          )}
          <Link to={`/findings/${finding.id}`}>
            <span>
              <Badge
                label={{
                  ...FINDINGS[finding.kind],
                  ...((finding.resolved != null || finding.explanation) && { tone: 'plain' }),
                }}
              />
            </span>
            <span>
              {!ofOneDevice && (
                <strong>
                  <Name>{finding.device_name ?? 'The whole ledger'}</Name>{' '}
                </strong>
              )}
              <Text>{explain(finding, nameComc).happened}</Text>
            </span>
            <small className="muted">
              {withTimes && <Time at={finding.opened} />}
              {handling(finding) && (
                <span className="row end">
                  <Check aria-hidden /> {handling(finding)}
                </span>
              )}
            </small>
            <ChevronRight aria-hidden className="muted" />
          </Link>
        </li>
      ))}
    </ul>
  );
}

function handling({ resolved, explanation, acknowledged_by }: Finding): string | undefined {
  if (resolved != null) return 'Resolved';
  if (explanation) return explanation.order ? 'Explained' : 'Explained, not signed';
  return acknowledged_by == null ? undefined : 'Acknowledged';
}
