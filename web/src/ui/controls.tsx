import { Check, Copy, Search } from 'lucide-react';
import { useEffect, useEffectEvent, useId, useState, type ComponentProps, type ReactNode } from 'react';
import { count, number } from '../lib/format';
import { zone } from '../lib/preferences';
import { useStore } from '../lib/store';
import { fromInput, toInput } from '../lib/time';
import { useZoneLabel } from './Time';

/** A form that is never sent by the browser itself, so nothing in it can reach a URL. */
export function Form({
  onSubmit,
  ...rest
}: Omit<ComponentProps<'form'>, 'onSubmit'> & { onSubmit: () => void }): ReactNode {
  return (
    <form
      className="stack"
      {...rest}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    />
  );
}

interface FieldProps extends Omit<ComponentProps<'input'>, 'onChange' | 'value'> {
  label: string;
  hint?: ReactNode;
  /** Makes it a text area of this height. */
  rows?: number;
  /** The most characters. More are not cut off: the field says so, and its form is not sent. */
  limit?: number;
  value: string;
  onChange: (value: string) => void;
}

export function Field({ label, hint, rows, limit, value, onChange, ...rest }: FieldProps): ReactNode {
  const id = useId();
  const excess = limit === undefined ? 0 : [...value].length - limit;
  const fault = excess > 0 ? `This is ${count(excess, 'character')} over the limit of ${number(limit ?? 0)}.` : '';
  const shared = {
    id,
    value,
    required: rest.required,
    ref: (field: HTMLInputElement | HTMLTextAreaElement | null) => field?.setCustomValidity(fault),
    'aria-invalid': !!fault || undefined,
    'aria-describedby': hint ? `${id}-hint` : undefined,
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {rows ? <textarea rows={rows} {...shared} /> : <input autoComplete="off" {...rest} {...shared} />}
      {fault && (
        <span className="bad toned" role="alert">
          {fault}
        </span>
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface TimeFieldProps {
  label: string;
  value: number | undefined;
  onChange: (time: number | undefined) => void;
}

/** A time, typed in the zone that the console shows. */
export function TimeField({ label, value, onChange }: TimeFieldProps): ReactNode {
  const chosen = useStore(zone);
  // While it is being typed the text leads, since a half-typed date is no time yet.
  const [draft, setDraft] = useState<string>();
  return (
    <Field
      label={`${label} (${useZoneLabel()})`}
      type="datetime-local"
      step={1}
      max="9999-12-31T23:59:59"
      value={draft ?? toInput(value, chosen)}
      onBlur={() => setDraft(undefined)}
      onChange={(text) => {
        setDraft(text);
        onChange(fromInput(text, chosen));
      }}
    />
  );
}

interface ChoiceProps<T extends string> {
  label: string;
  value: T;
  /** Each value with its name. */
  options: (readonly [T, string])[];
  onChange: (value: T) => void;
}

export function Select<T extends string>({ label, value, options, onChange }: ChoiceProps<T>): ReactNode {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value as T)}>
      {options.map(([option, name]) => (
        <option key={option} value={option}>
          {name}
        </option>
      ))}
    </select>
  );
}

export function Segments<T extends string>({ label, value, options, onChange }: ChoiceProps<T>): ReactNode {
  return (
    <div className="segments" role="group" aria-label={label}>
      {options.map(([option, name]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {name}
        </button>
      ))}
    </div>
  );
}

interface SearchProps {
  label: string;
  value: string;
  onChange: (text: string) => void;
}

/** Searches once the typing pauses. */
export function SearchBox({ label, value, onChange }: SearchProps): ReactNode {
  const [draft, setDraft] = useState<string>();
  const search = useEffectEvent(onChange);
  if (draft === value) setDraft(undefined);
  useEffect(() => {
    if (draft === undefined) return;
    const timer = setTimeout(() => search(draft), 250);
    return () => clearTimeout(timer);
  }, [draft]);
  return (
    <span className="search">
      <Search aria-hidden />
      <input
        type="search"
        aria-label={label}
        placeholder={label}

        value={draft ?? value}
        onChange={(event) => setDraft(event.target.value)}
      />
    </span>
  );
}

/** For what must not happen twice. The second click of a double click does nothing, even if the first is done by then. */
export function ActionButton({ onClick, ...rest }: ComponentProps<'button'>): ReactNode {
  return <button {...rest} onClick={(event) => (event.detail > 1 ? event.preventDefault() : onClick?.(event))} />;
}

export function IconButton({ label, ...rest }: { label: string } & ComponentProps<'button'>): ReactNode {
  return <button type="button" className="icon" aria-label={label} title={label} {...rest} />;
}

/** Text to take elsewhere, such as a command. */
export function Copyable({ what, children }: { what: string; children: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(children);
    setCopied(true);
    setTimeout(() => setCopied(false), 2000);
  };
  return (
    <div className="copyable">
      <code>{children}</code>
      {isSecureContext && (
        <IconButton label={copied ? 'Copied' : `Copy ${what}`} onClick={() => void copy()}>
          {copied ? <Check aria-hidden /> : <Copy aria-hidden />}
        </IconButton>
      )}
    </div>
  );
}
