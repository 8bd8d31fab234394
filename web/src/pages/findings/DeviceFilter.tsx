import { X } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { api } from '../../api/client';
import { useDevice } from '../../api/hooks';
import { SearchBox } from '../../ui/controls';
import { DeviceName } from '../../ui/DeviceName';

interface Props {
  id?: string;
  onChange: (id?: string) => void;
}

export function DeviceFilter({ id, onChange }: Props): ReactNode {
  return id ? <Chosen id={id} onClear={() => onChange()} /> : <Choice onChange={onChange} />;
}

function Chosen({ id, onClear }: { id: string; onClear: () => void }): ReactNode {
  const device = useDevice(id).data;
  return (
    <button onClick={onClear} title="Show the findings of all devices">
      Only {device ? <DeviceName device={device} /> : id.slice(0, 8)} <X aria-hidden />
    </button>
  );
}

function Choice({ onChange }: Props): ReactNode {
  const [typed, setTyped] = useState('');
  const search = typed.trim();
  const { data } = api.useQuery(
    'get',
    '/api/v1/devices',
    { params: { query: { search, limit: 8 } } },
    { enabled: !!search },
  );
  return (
    <span className="suggesting">
      <SearchBox label="Device" value={typed} onChange={setTyped} />
      {data && (
        <ul aria-label="Matching devices">
          {data.devices.map((device) => (
            <li key={device.id}>
              <button onClick={() => onChange(device.id)}>
                <DeviceName device={device} />
              </button>
            </li>
          ))}
          {data.total === 0 && <li className="muted">No device matches</li>}
        </ul>
      )}
    </span>
  );
}
