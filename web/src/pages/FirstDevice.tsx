import type { ReactNode } from 'react';
import { Copyable } from '../ui/controls';
import { Card } from '../ui/layout';

export function FirstDevice(): ReactNode {
  return (
    <Card title="Add the first device">
      <p>No entry has arrived yet. Keys are made on the provisioner’s machine and never in this console. There:</p>
      <ol className="steps">
        <li>
          Go to the folder where <code>sealtrail up</code> wrote <code>client.env</code>, and load it. With any other
          backend, set <code>SEALTRAIL_URL</code> and an admin’s <code>SEALTRAIL_TOKEN</code> as the operator’s manual
          says.
          <Copyable what="the command">set -a; . ./client.env; set +a</Copyable>
        </li>
        <li>
          Make the device’s keys, and register it.
          <Copyable what="the command">sealtrail provision my-device --key-out my-device.key</Copyable>
        </li>
        <li>
          Sign a first entry, and send it.
          <Copyable what="the command">echo hello | sealtrail sign --key my-device.key | sealtrail send</Copyable>
        </li>
        <li>Come back here. This card goes once the entry has arrived.</li>
      </ol>
    </Card>
  );
}
