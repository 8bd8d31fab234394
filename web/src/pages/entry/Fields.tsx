import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { Entry } from '../../api/types';
import { Card, Fact } from '../../ui/layout';
import { Text } from '../../ui/Text';

const OMISSIONS = new Map([
  ['too_deep', 'it is nested too deeply'],
  ['too_large', 'it holds too many values'],
  ['bad_name', 'a name in it is too long, or stands twice'],
]);

/** The fields of a structured event. Each leads to a search for the same value. */
export function Fields({
  reading: { fields, fields_omitted },
}: {
  reading: Pick<Entry, 'fields' | 'fields_omitted'>;
}): ReactNode {
  if (!fields && !fields_omitted) return null;
  return (
    <Card title="Fields" aside={<span className="muted">A reading of the payload, and worth what its verdict is</span>}>
      {fields_omitted && <p>This payload gives no fields: {OMISSIONS.get(fields_omitted) ?? fields_omitted}.</p>}
      <dl className="facts fields-read">
        {leavesOf(fields ?? {}).map(([path, value], at) => (
          <Fact key={at} name={<Text>{path}</Text>}>
            <Link to={`/search?fields=${encodeURIComponent(`${path}=${value}`.replaceAll(',', ',,'))}`}>
              <code>
                <Text>{value}</Text>
              </code>
            </Link>
          </Fact>
        ))}
      </dl>
    </Card>
  );
}

/** Each value as text, with its path. An array's items all have the array's path. */
function leavesOf(value: unknown, path?: string): [string, string][] {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, path));
  if (typeof value === 'object' && value) {
    return Object.entries(value).flatMap(([name, inner]) =>
      leavesOf(inner, path === undefined ? name : `${path}.${name}`),
    );
  }
  // A browser's numbers have 53 bits, and the payload above has the exact digits.
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return [[path ?? '', `${isRounded ? 'about ' : ''}${String(value)}`]];
}
