import { ChevronRight, Info, OctagonX, TriangleAlert, CircleCheck, type LucideIcon } from 'lucide-react';
import { useEffect, useId, type ReactNode } from 'react';
import { Link } from 'react-router';
import { lastAddress } from '../lib/places';
import type { Tone } from '../words/labels';
import { Name } from './Text';

interface PageProps {
  title: string;
  trail?: { name: string; to: string }[];
  badges?: ReactNode;
  lead?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, trail, badges, lead, actions, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Sealtrail`;
  }, [title]);
  return (
    <>
      <header className="page-head">
        <div className="row">
          {trail && (
            <nav className="trail" aria-label="Breadcrumb">
              {trail.map(({ name, to }) => (
                <span key={to}>
                  <Link to={lastAddress(to)}>
                    <Name>{name}</Name>
                  </Link>
                  <ChevronRight aria-hidden />
                </span>
              ))}
            </nav>
          )}
          <h1>
            <Name>{title}</Name>
          </h1>
          {badges}
        </div>
        {actions && <div className="row">{actions}</div>}
        {lead && <p className="muted">{lead}</p>}
      </header>
      {children}
    </>
  );
}

interface CardProps {
  title: string;
  aside?: ReactNode;
  /** The content reaches the card's edges, as a table does. */
  flush?: boolean;
  children: ReactNode;
}

export function Card({ title, aside, flush, children }: CardProps): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside && <div className="row">{aside}</div>}
      </header>
      {flush ? children : <div className="card-body">{children}</div>}
    </section>
  );
}

const NOTICE_ICONS: Partial<Record<Tone, LucideIcon>> = {
  good: CircleCheck,
  bad: OctagonX,
  warn: TriangleAlert,
  taint: TriangleAlert,
};

interface NoticeProps {
  tone: Tone;
  icon?: LucideIcon;
  role?: 'alert' | 'status';
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone, icon, role, action, children }: NoticeProps): ReactNode {
  const Icon = icon ?? NOTICE_ICONS[tone] ?? Info;
  return (
    <div className={`notice ${tone}`} role={role}>
      <Icon aria-hidden />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Fact({ name, children }: { name: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** A heading that starts with "#" stands over numbers, and is set to the right like them. */
export function Table({
  name,
  columns,
  children,
}: {
  name: string;
  columns: string[];
  children: ReactNode;
}): ReactNode {
  // On a phone each cell stands on a line of its own, after its heading.
  const headings = Object.fromEntries(
    columns.map((column, at) => [`--heading-${at + 1}`, JSON.stringify(column.replace(/^#/, ''))]),
  );
  return (
    <table aria-label={name} className="stacks" style={headings}>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column} className={column.startsWith('#') ? 'number' : undefined}>
              {column.replace(/^#/, '')}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}
