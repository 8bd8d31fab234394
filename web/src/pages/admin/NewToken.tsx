import { useEffect, useRef, useState, type ReactNode } from 'react';
import { body, client } from '../../api/client';
import type { Role } from '../../api/types';
import { useAction } from '../../api/useAction';
import { capital, keysOf } from '../../lib/format';
import { ActionButton, Copyable, Field, Form, Segments } from '../../ui/controls';
import { Refusal } from '../../ui/states';

const ROLES: Record<Role, string> = {
  reader: 'Reads logs, findings and evidence.',
  exporter: 'Reads, and also exports.',
  auditor: 'Reads, and also acknowledges findings, declares compromises and exports.',
  admin: 'Does all that an auditor does, uploads entries, and manages devices and tokens.',
  ingest: 'Uploads entries and nothing else. It is for a gateway, and cannot sign in here.',
  provisioner: 'Lists and registers devices. It is for a factory’s station, and cannot sign in here.',
  witness: 'Reads the ledger’s leaves, which hold no payload. It is for a witness, and cannot sign in here.',
};

export function NewToken({ close }: { close: () => void }): ReactNode {
  const [name, setName] = useState('');
  const [role, setRole] = useState<Role>('reader');
  const [days, setDays] = useState('90');
  const [scope, setScope] = useState('');
  const isShown = useRef(true);
  useEffect(() => {
    isShown.current = true;
    return () => void (isShown.current = false);
  }, []);
  const create = useAction({
    mutationFn: async () => {
      const labels = scope
        .split('\n')
        .map((line) => line.trim())
        .filter(Boolean);
      const wanted = {
        name: name.trim(),
        role,
        scope: labels,
        expires_in_seconds: days ? 86_400 * Number(days) : undefined,
      };
      const created = await body(client.POST('/api/v1/tokens', { body: wanted }));
      // A request cannot be called back, so a token that comes after Cancel is revoked unseen.
      if (!isShown.current) await client.DELETE('/api/v1/tokens/{id}', { params: { path: { id: created.token.id } } });
      return created;
    },
  });
  if (create.data) {
    return (
      <>
        <p>Copy the token now, and hand it over in private. It is not shown again.</p>
        <Copyable what="the token">{create.data.secret}</Copyable>
        <div className="row end">
          <ActionButton className="primary" autoFocus onClick={close}>
            Done
          </ActionButton>
        </div>
      </>
    );
  }
  return (
    <Form onSubmit={() => create.run()}>
      <Field
        label="Holder"
        hint="A person or a system. The record of actions shows this name."
        required
        limit={128}
        value={name}
        onChange={setName}
      />
      <div className="field">
        <Segments
          label="Role"
          value={role}
          options={keysOf(ROLES).map((key) => [key, capital(key)])}
          onChange={setRole}
        />
        <small>{ROLES[role]}</small>
      </div>
      <Field
        label="Scope"
        rows={2}
        hint="Labels such as site=leeds, one a line. It then reaches only those devices. Leave it empty for the whole fleet."
        value={scope}
        onChange={setScope}
      />
      <Field
        label="Days until it expires"
        hint="Leave it empty for a token that lasts until it is revoked."
        type="number"
        min={1}
        max={36_500}
        value={days}
        onChange={setDays}
      />
      <Refusal error={create.error} />
      <div className="row end">
        <button type="button" onClick={close}>
          Cancel
        </button>
        <ActionButton className="primary" disabled={create.isPending}>
          Create token
        </ActionButton>
      </div>
    </Form>
  );
}
