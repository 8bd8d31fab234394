import { Download as Icon } from 'lucide-react';
import type { ReactNode } from 'react';
import { client } from '../../api/client';
import { session, useRole } from '../../api/session';
import type { Export } from '../../api/types';
import { useAction } from '../../api/useAction';
import { saveFile } from '../../lib/bytes';
import { count } from '../../lib/format';
import { ActionButton, Copyable } from '../../ui/controls';
import { Refusal } from '../../ui/states';
import { Time } from '../../ui/Time';

/** The page keeps no copy, so the backend decides anew at each download who may have it. Gives the file's name. */
async function download(id: number): Promise<string> {
  const asker = session.get();
  const { data, response } = await client.GET('/api/v1/exports/{id}/file', {
    params: { path: { id } },
    parseAs: 'blob',
  });
  if (session.get() !== asker) throw new Error('You signed out before the file had come.');
  const name = /filename="([\w.-]+)"/.exec(response.headers.get('Content-Disposition') ?? '')?.[1] ?? 'sealtrail.zip';
  saveFile(name, data!);
  return name;
}

/** For an export that is built. With `withAdvice`, it then says how to check the file. */
export function Download({ made, withAdvice }: { made: Export; withAdvice?: boolean }): ReactNode {
  const save = useAction({ mutationFn: () => download(made.id) });
  const mayFetch = useRole('exporter');
  if (made.file_until == null) return <small className="below">The backend does not keep its file.</small>;
  return (
    <>
      <div className="row">
        {mayFetch && (
          <ActionButton type="button" className={withAdvice ? 'primary' : undefined} onClick={() => save.run()}>
            <Icon aria-hidden /> {save.isPending ? 'Downloading…' : 'Download'}
          </ActionButton>
        )}
        <small className="muted">
          {count(made.file_bytes ?? 0, 'byte')}, kept until <Time at={made.file_until} />
        </small>
      </div>
      <Refusal error={save.error} />
      {withAdvice && save.data && (
        <>
          <p>Check it with a trust file that you got from the provisioner, not from this backend:</p>
          <Copyable what="the command">{`sealtrail verify ${save.data} --trust trust.json`}</Copyable>
        </>
      )}
    </>
  );
}
