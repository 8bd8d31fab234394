// Queries that several pages share.
import type { UseQueryResult } from '@tanstack/react-query';
import { api } from './client';
import type { Device, Order, Outage } from './types';

export function useDevice(id: string): UseQueryResult<Device, unknown> {
  return api.useQuery('get', '/api/v1/devices/{id}', { params: { path: { id } } });
}

export type NameComc = (identity: string) => string;

/** Gives "ComC 2a": by its name in the trust file, or else by the start of its identity. */
export function useComcNames(): NameComc {
  const { data } = api.useQuery('get', '/api/v1/comcs');
  return (identity) => `ComC ${data?.comcs.find((comc) => comc.identity === identity)?.name ?? identity.slice(0, 8)}`;
}

/** Absent until the backend has said. */
export function useOutages(): Outage[] | undefined {
  return api.useQuery('get', '/api/v1/outages').data;
}

export function useOrders(device?: Device): UseQueryResult<{ orders: Order[] }, unknown> {
  const params = { path: { id: device?.id ?? '' } };
  return api.useQuery('get', '/api/v1/devices/{id}/orders', { params }, { enabled: !!device?.orders });
}
