import type { ReactNode } from 'react';
import { api } from '../../api/client';
import { count } from '../../lib/format';
import { Badge } from '../../ui/Badge';
import { Card, Notice } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { VERDICTS } from '../../words/labels';
import { Fields } from './Fields';
import { TextPayload } from './Payload';

/** More would stall the page. */
const MOST_CHARACTERS = 300_000;
/** It may be megabytes long. */
const POLL = 30_000;

/** A message that was signed in parts, read as one. */
export function WholeMessage({ device, firstIndex }: { device: string; firstIndex: number }): ReactNode {
  const params = { path: { id: device }, query: { first_index: firstIndex } };
  const message = api.useQuery('get', '/api/v1/devices/{id}/message', { params }, { refetchInterval: POLL });
  return (
    <>
      <Card
        title="The whole message"
        aside={message.data?.is_whole && <Badge label={VERDICTS[message.data.verdict]} />}
      >
        <Loaded what="the message" query={message}>
          {({ indexes, is_whole, payload }) => (
            <>
              {!is_whole && (
                <Notice tone="warn">This is not all of it: a part is absent, erased or tampered with.</Notice>
              )}
              <p className="muted">
                Joined from {count(indexes.length, 'part')}.
                {payload.length > MOST_CHARACTERS && (
                  <>
                    {' '}
                    Only its start is shown: <code>sealtrail cat</code> prints it all.
                  </>
                )}
              </p>
              <TextPayload text={payload.slice(0, MOST_CHARACTERS)} />
            </>
          )}
        </Loaded>
      </Card>
      {message.data && <Fields reading={message.data} />}
    </>
  );
}
