import type { Order, Service } from '../api/types';
import { count, number } from '../lib/format';
import { duration } from '../lib/time';

export const SERVICES: Record<Service['state'], string> = {
  in_service: 'In service',
  paused: 'Paused',
  in_stock: 'In stock',
  retired: 'Retired',
};

export const ORDER_STATES: Record<Order['state'], string> = {
  in_force: 'In force',
  not_carried_out: 'Not carried out',
  released: 'Ended',
  superseded: 'Superseded',
  void: 'Void: it covers nothing',
};

export function isHold(order: Order): boolean {
  return order.kind === 'hold' && order.state === 'in_force';
}

export function describeOrder(order: Order): string {
  switch (order.kind) {
    case 'erase':
      return `Erase the payloads at ${order.indexes ?? ''}`;
    case 'expire':
      return `Expire all below index ${number(order.below ?? 0)}`;
    case 'hold':
      return 'Legal hold';
    case 'release':
      return 'Release a hold';
    case 'explain':
      return `Explain ${count(order.findings?.length ?? 0, 'finding')}`;
    case 'withdraw':
      return 'Withdraw an explanation';
    case 'service':
      return `Set the state: ${order.service ? SERVICES[order.service.state] : ''}`;
    case 'heartbeat':
      return order.heartbeat_seconds
        ? `Expect a heartbeat every ${duration(1000 * order.heartbeat_seconds)}`
        : 'Expect no heartbeat';
  }
}
