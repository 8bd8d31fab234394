import type { ReactNode } from 'react';
import { api, POLL } from '../../api/client';
import type { Export } from '../../api/types';
import { entries } from '../../lib/format';
import { useView } from '../../lib/view';
import { Card, Notice } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { Text } from '../../ui/Text';
import { disclosedIn, Disclosures } from './Disclosures';
import { Download } from './Download';

const BUILD_POLL = 400;

/** An export that was started from the form. It goes on in the backend, whatever becomes of this page. */
export function Job({ id }: { id: number }): ReactNode {
  const job = api.useQuery(
    'get',
    '/api/v1/exports/{id}',
    { params: { path: { id } } },
    { refetchInterval: ({ state }) => (state.data?.sha256 || state.data?.error || state.error ? POLL : BUILD_POLL) },
  );
  return (
    <Card title={`Export ${id}`}>
      <Loaded what="the export" query={job}>
        {(made) => <Stage made={made} />}
      </Loaded>
    </Card>
  );
}

function Stage({ made }: { made: Export }): ReactNode {
  const reviewed = useView().number('reviewed');
  const more = disclosedIn(made.disclosures ?? []) - (reviewed ?? Infinity);
  if (made.error)
    return (
      <Notice tone="bad" role="alert">
        <strong>No bundle was made.</strong> <Text>{made.error}</Text>
      </Notice>
    );
  if (!made.sha256) {
    return (
      <div className="row" role="status">
        <progress aria-label="Building" /> Building: {entries(made.entries)} written. You can leave this page.
      </div>
    );
  }
  return (
    <>
      {more > 0 && (
        <Notice tone="warn" role="alert">
          <strong>This bundle discloses {entries(more)} more than your review showed.</strong> They arrived in between.
          Look at the list before you pass it on.
        </Notice>
      )}
      <Disclosures disclosures={made.disclosures ?? []} devices={made.devices} />
      <Download made={made} withAdvice />
    </>
  );
}
