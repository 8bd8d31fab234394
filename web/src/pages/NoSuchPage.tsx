import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { Page } from '../ui/layout';
import { Empty } from '../ui/states';

export function NoSuchPage(): ReactNode {
  return (
    <Page title="No such page">
      <Empty title="Nothing is at this address">
        Check that the link is whole, or start from the <Link to="/">overview</Link>.
      </Empty>
    </Page>
  );
}
