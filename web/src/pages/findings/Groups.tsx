import type { ReactNode } from 'react';
import { api } from '../../api/client';
import type { FindingQuery } from '../../api/types';
import { count } from '../../lib/format';
import { duration } from '../../lib/time';
import { isoTime, useView } from '../../lib/view';
import { Badge } from '../../ui/Badge';
import { Card } from '../../ui/layout';
import { Name } from '../../ui/Text';
import { Time } from '../../ui/Time';
import { FINDINGS } from '../../words/labels';

const SHOWN = 5;

export function Groups({ query }: { query: FindingQuery }): ReactNode {
  const view = useView();
  const { data } = api.useQuery('get', '/api/v1/finding-groups', { params: { query: { ...query, limit: SHOWN } } });
  if (!data?.length) return null;
  return (
    <Card title="Likely to share a cause" aside={<span className="muted">One kind, opened close together</span>} flush>
      <ul className="attention groups">
        {data.map(({ kind, opened_from, opened_to, findings, devices, labels }) => (
          <li key={`${kind}-${opened_from}`}>
            <span>
              <Badge label={FINDINGS[kind]} />
            </span>
            <span>
              <strong>
                {count(findings, 'finding')} on {count(devices, 'device')}
              </strong>
              {labels.length > 0 && (
                <>
                  {' '}
                  of <Name>{labels.join(', ')}</Name>
                </>
              )}
              , within {duration(opened_to - opened_from + 1000)} from <Time at={opened_from} />
            </span>
            <button
              onClick={() =>
                view.set({ kind, since: isoTime(opened_from), until: isoTime(opened_to), offset: undefined })
              }
            >
              Show these
            </button>
          </li>
        ))}
      </ul>
    </Card>
  );
}
