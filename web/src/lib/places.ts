// Where the reader was, so that going back leads there.
import { Component, createElement, type ReactNode } from 'react';
import { NavigationType, useLocation, useNavigationType, type Location } from 'react-router';

/** A page that does not grow long enough in this many milliseconds stays where it is. */
const PATIENCE = 3000;

const lastQueries = new Map<string, string>();
/** By the key of a step in the browser's history. */
const offsets = new Map<string, number>();

/** A page's address, with the filters that it last had. */
export function lastAddress(path: string): string {
  return path + (lastQueries.get(path) ?? '');
}

export function useIsReturn(): boolean {
  return useNavigationType() === NavigationType.Pop;
}

/** Starts a new page at its top, and puts a page that is returned to where it was. */
export function Places(): ReactNode {
  return createElement(PlaceKeeper, { location: useLocation(), isReturn: useIsReturn() });
}

interface Step {
  location: Location;
  isReturn: boolean;
}

/** Only a class can read the offset just before the page changes. A scroll event comes up to a frame too late. */
class PlaceKeeper extends Component<Step> {
  private stopRestoring?: () => void;

  componentDidMount(): void {
    history.scrollRestoration = 'manual';
    this.arrive();
  }

  getSnapshotBeforeUpdate({ location: left }: Step): null {
    if (left !== this.props.location) offsets.set(left.key, scrollY);
    return null;
  }

  componentDidUpdate({ location: left }: Step): void {
    if (left === this.props.location) return;
    this.stopRestoring?.();
    if (left.pathname !== this.props.location.pathname) scrollTo(0, 0);
    this.arrive();
  }

  componentWillUnmount(): void {
    this.stopRestoring?.();
  }

  private arrive(): void {
    const { location, isReturn } = this.props;
    lastQueries.set(location.pathname, location.search);
    const offset = isReturn ? offsets.get(location.key) : undefined;
    this.stopRestoring = offset ? restore(offset) : undefined;
  }

  render(): ReactNode {
    return null;
  }
}

/** Scrolls there as soon as the page is long enough. Gives a function that stops trying. */
function restore(offset: number): () => void {
  scrollTo(0, offset);
  const growth = new ResizeObserver(() => {
    scrollTo(0, offset);
    if (Math.abs(scrollY - offset) < 1) growth.disconnect();
  });
  growth.observe(document.body);
  setTimeout(() => growth.disconnect(), PATIENCE);
  return () => growth.disconnect();
}
