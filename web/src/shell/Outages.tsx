import { Unplug } from 'lucide-react';
import type { ReactNode } from 'react';
import { useOutages } from '../api/hooks';
import { Notice } from '../ui/layout';
import { Text } from '../ui/Text';

/** Stands on every page, since a quiet console means little while a part of the installation is away. */
export function Outages(): ReactNode {
  const outages = useOutages();
  if (!outages?.length) return null;
  const causes = outages.flatMap(({ cause }) => cause ?? []);
  return (
    <aside className="banner" aria-label="Outages">
      <Notice tone={outages.some(({ part }) => part === 'share') ? 'bad' : 'warn'} icon={Unplug} role="status">
        {outages.map(({ summary }) => (
          <p key={summary} className="strong">
            <Text>{summary}</Text>
          </p>
        ))}
        {causes.length > 0 && (
          <details>
            <summary>Show the errors</summary>
            {causes.map((cause, at) => (
              <p key={at}>
                <Text>{cause}</Text>
              </p>
            ))}
          </details>
        )}
      </Notice>
    </aside>
  );
}
