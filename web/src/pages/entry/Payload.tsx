import { Fragment, memo, useLayoutEffect, useRef, useState, type ReactNode } from 'react';
import { hexByte } from '../../lib/bytes';
import { runs, words } from '../../lib/difference';
import { Text } from '../../ui/Text';

/** Opens at the first difference, and steps to those that are out of sight. */
function Frame({ hex, changed, children }: { hex?: boolean; changed?: boolean[]; children: ReactNode }): ReactNode {
  const frame = useRef<HTMLPreElement>(null);
  const [isLong, setLong] = useState(false);
  const pattern = changed && `${changed.indexOf(true)}-${changed.lastIndexOf(true)}`;
  useLayoutEffect(() => {
    const box = frame.current!;
    const mark = box.querySelector('mark');
    reveal(box, mark);
    setLong(!!mark && box.scrollHeight > box.clientHeight);
  }, [pattern]);
  const next = (): void => {
    const box = frame.current!;
    const marks = [...box.querySelectorAll('mark')];
    reveal(box, marks.find((mark) => mark.offsetTop >= box.scrollTop + box.clientHeight) ?? marks[0]);
  };
  return (
    <>
      <pre ref={frame} className={hex ? 'payload hex' : 'payload'} role="group" aria-label="Payload" tabIndex={0}>
        {children}
      </pre>
      {isLong && (
        <div>
          <button onClick={next}>Next difference</button>
        </div>
      )}
    </>
  );
}

function reveal(box: HTMLElement, mark?: HTMLElement | null): void {
  if (mark) box.scrollTo(mark.offsetLeft - box.clientWidth / 2, mark.offsetTop - box.clientHeight / 3);
}

/** `changed` has a flag for each of the text's `words`. */
export const TextPayload = memo(function TextPayload({
  text,
  changed,
}: {
  text: string;
  changed?: boolean[];
}): ReactNode {
  return (
    <Frame changed={changed}>
      {runs(words(text), changed).map((run, at) => {
        const Wrapper = run.changed ? 'mark' : Fragment;
        return (
          <Wrapper key={at}>
            <Text lines>{run.items.join('')}</Text>
          </Wrapper>
        );
      })}
    </Frame>
  );
});

interface HexProps {
  bytes: Uint8Array;
  /** A flag for each byte. */
  changed?: boolean[];
  perLine: number;
}

export const HexPayload = memo(function HexPayload({ bytes, changed, perLine }: HexProps): ReactNode {
  const lines = Array.from({ length: Math.ceil(bytes.length / perLine) }, (_, line) => {
    const start = line * perLine;
    const part = [...bytes.subarray(start, start + perLine)];
    const letters = part.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : '·')).join('');
    return (
      <div key={line}>
        <span className="muted">{start.toString(16).padStart(4, '0')} </span>
        {runs(part, changed?.slice(start, start + perLine)).map((run, at) => {
          const hex = run.items.map(hexByte).join(' ');
          return <Fragment key={at}> {run.changed ? <mark>{hex}</mark> : hex}</Fragment>;
        })}
        <span className="muted">{' '.repeat(3 * (perLine - part.length) + 2) + letters}</span>
      </div>
    );
  });
  return (
    <Frame hex changed={changed}>
      {lines}
    </Frame>
  );
});
