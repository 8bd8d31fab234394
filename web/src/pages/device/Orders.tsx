import type { ReactNode } from 'react';
import { useOrders } from '../../api/hooks';
import type { Device } from '../../api/types';
import { Card, Table } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { Name, Text } from '../../ui/Text';
import { Time } from '../../ui/Time';
import { describeOrder, ORDER_STATES } from '../../words/orders';

export function Orders({ device }: { device: Device }): ReactNode {
  return (
    <Card
      title="Officers’ orders"
      aside={<span className="muted">Each is signed on an officer’s own machine</span>}
      flush
    >
      <Loaded what="the orders" query={useOrders(device)}>
        {({ orders }) => (
          <Table name="Orders" columns={['Signed', 'By', 'Order', 'State', 'Reason']}>
            {orders.toReversed().map((order) => (
              <tr key={order.id}>
                <td>
                  <Time at={order.time} />
                </td>
                <td className="wrap">
                  <Name>{order.person}</Name>
                </td>
                <td className="wrap">{describeOrder(order)}</td>
                <td className={order.state === 'void' ? 'bad toned' : undefined}>{ORDER_STATES[order.state]}</td>
                <td className="wrap">
                  <Text>{order.reason}</Text>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
    </Card>
  );
}
