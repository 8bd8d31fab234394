import { ShieldOff } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../api/client';
import { useRole } from '../../api/session';
import type { Compromise, Device } from '../../api/types';
import { number } from '../../lib/format';
import { Confirm } from '../../ui/Dialog';
import { Notice } from '../../ui/layout';
import { Name } from '../../ui/Text';
import { Time } from '../../ui/Time';

/** The declarations of compromise in force on a device. */
export function Declarations({ device }: { device: Device }): ReactNode {
  const from = device.compromised_from;
  const { data } = api.useQuery(
    'get',
    '/api/v1/compromises',
    { params: { query: { device: device.id } } },
    { enabled: from != null },
  );
  if (from == null) return null;
  const isInLedger = data?.some(({ declaration }) => declaration.from_index === from);
  return (
    <>
      {!isInLedger && (
        <Notice tone="taint" icon={ShieldOff}>
          <strong>Declared compromised from index {number(from)}.</strong>{' '}
          {data && 'The declaration is in the backend’s trust file.'}
        </Notice>
      )}
      {data?.map((compromise) => (
        <Declaration key={compromise.id} compromise={compromise} />
      ))}
    </>
  );
}

function Declaration({ compromise: { id, declared, from_time, declaration } }: { compromise: Compromise }): ReactNode {
  const withdraw = api.useMutation('delete', '/api/v1/compromises/{id}');
  const action = useRole('auditor') && (
    <Confirm
      verb="Withdraw"
      title="Withdraw this declaration?"
      action={() => withdraw.mutateAsync({ params: { path: { id } } })}
    >
      The entries that it alone covers will count as verified again. The declaration and its withdrawal both stay in the
      ledger.
    </Confirm>
  );
  return (
    <Notice tone="taint" icon={ShieldOff} action={action}>
      <strong>
        Declared compromised from index {number(declaration.from_index)}
        {from_time != null && (
          <>
            , which is all that was received from <Time at={from_time} /> on
          </>
        )}
        .
      </strong>{' '}
      The declaration was made at <Time at={declared} />.{' '}
      {declaration.reason && (
        <>
          Reason: <Name>{declaration.reason}</Name>
        </>
      )}
    </Notice>
  );
}
