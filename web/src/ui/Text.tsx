import type { ReactNode } from 'react';
import { hexByte } from '../lib/bytes';

/** Runs of characters that are invisible, or that move or reorder their neighbours. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]+/u;
const JOINING_SCRIPTS = 'Arab Syrc Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh'.split(' ');
const JOINING_LETTER = `[[\\p{L}\\p{M}]&&[${JOINING_SCRIPTS.map((script) => `\\p{scx=${script}}`).join('')}]]`;
/** A joiner is spelling, and not hidden, within an emoji and between two letters of a script that uses it. */
const SPELLING_OR_UNSEEN = new RegExp(
  `\\p{RGI_Emoji}|(?<=${JOINING_LETTER})[\\u200c\\u200d](?=${JOINING_LETTER})|(${UNSEEN.source})`,
  'gv',
);
const SHORT: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

function spell(character: string): string {
  const point = character.codePointAt(0) ?? 0;
  return SHORT[character] ?? (point < 0x80 ? `\\x${hexByte(point)}` : `\\u{${point.toString(16)}}`);
}

/** Somebody else's text, with every unseen character spelt out. With `lines`, a line break also breaks the line. */
export function Text({ children, lines }: { children: string; lines?: boolean }): ReactNode {
  const show = (character: string): string => spell(character) + (lines && character === '\n' ? '\n' : '');
  if (!UNSEEN.test(children)) return children;
  const parts: ReactNode[] = [];
  let end = 0;
  for (const { 1: unseen, index } of children.matchAll(SPELLING_OR_UNSEEN)) {
    if (!unseen) continue;
    parts.push(
      children.slice(end, index),
      <span key={index} className="unseen">
        {Array.from(unseen, show).join('')}
      </span>,
    );
    end = index + unseen.length;
  }
  return [...parts, children.slice(end)];
}

/** A name inside a sentence, which a right-to-left script cannot reorder. */
export function Name({ children }: { children: string }): ReactNode {
  return (
    <bdi>
      <Text>{children}</Text>
    </bdi>
  );
}
