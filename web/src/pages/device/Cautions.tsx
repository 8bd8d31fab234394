import { Gavel } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useOrders } from '../../api/hooks';
import type { Device } from '../../api/types';
import { count, number } from '../../lib/format';
import { devicePath } from '../../lib/view';
import { Notice } from '../../ui/layout';
import { Name } from '../../ui/Text';
import { isHold } from '../../words/orders';

/** What a reader should know before relying on this log. */
export function Cautions({ device }: { device: Device }): ReactNode {
  const hold = useOrders(device).data?.orders.find(isHold);
  return (
    <>
      {device.records_altered && (
        <Notice tone="bad">
          <strong>The database’s records of this device may have been changed.</strong> Rely on nothing here, and run{' '}
          <code>sealtrail audit</code>.
        </Notice>
      )}
      {device.predecessor_at_fault && (
        <Notice tone="warn">
          <strong>A unit that this one replaced has findings, or was compromised.</strong> An audit of this name covers
          that unit too. <Link to={devicePath(device.predecessor_at_fault)}>Open the earlier unit</Link>
        </Notice>
      )}
      {device.replaced_by && (
        <Notice tone="plain">
          <strong>This unit has been replaced.</strong> Its log goes on in{' '}
          <Link to={devicePath(device.replaced_by)}>its successor</Link>.
        </Notice>
      )}
      {hold && (
        <Notice tone="plain" icon={Gavel}>
          <strong>Under a legal hold,</strong> so nothing of this log can be erased or expire. Reason:{' '}
          <Name>{hold.reason}</Name>
        </Notice>
      )}
      {!device.forward_secure && (
        <Notice tone="warn">
          <strong>This device is not forward-secure.</strong> It keeps one key for life, so whoever takes it over can
          forge its past entries too. Only what an earlier checkpoint covers would then stand.
        </Notice>
      )}
      {device.unburnt_shares < device.shares && (
        <Notice tone={device.unburnt_shares ? 'warn' : 'bad'}>
          <strong>
            Its verdicts stand on {device.unburnt_shares} of {device.shares} shares.
          </strong>{' '}
          {device.unburnt_shares
            ? 'The others are burnt, and a forger would need only the rest.'
            : 'Every share is burnt, so rely only on what an earlier checkpoint covers.'}
        </Notice>
      )}
      {device.erased + device.expired > 0 && (
        <Notice tone="warn">
          <strong>Parts of this log were destroyed under an officer’s orders,</strong> and are not counted below.{' '}
          {device.erased > 0 && `Erased: ${count(device.erased, 'payload')}. `}
          {device.expired > 0 && `Expired: all below index ${number(device.expired_below)}. `}
          The orders are listed under the log.
        </Notice>
      )}
      {device.near_index_limit && (
        <Notice tone="warn">
          <strong>Replace this device’s keys soon.</strong> It stops signing at index {number(device.index_limit)}, and
          has used four fifths of that.
        </Notice>
      )}
    </>
  );
}
