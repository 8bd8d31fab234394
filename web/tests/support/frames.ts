// What an attacker on the link does: changes a frame, and makes its checksum right again.
import { crc32 } from 'node:zlib';

/** Where the payload starts in a decoded frame: after the device's id and the header. */
export const PAYLOAD_AT = 28;
/** The header ends with the device's time, in six bytes. */
export const TIME_AT = PAYLOAD_AT - 6;

export function splitFrames(stream: Buffer): Buffer[] {
  const frames = [];
  for (let start = 0, end; (end = stream.indexOf(0, start)) >= 0; start = end + 1) {
    if (end > start) frames.push(stream.subarray(start, end + 1));
  }
  return frames;
}

/** Takes a frame of under 254 bytes, in which COBS only chains the zeros together. */
export function alter(frame: Buffer, change: (decoded: Buffer) => unknown): Buffer {
  const altered = Buffer.from(frame);
  const end = altered.length - 1;
  for (let at = 0; at < end; at += frame[at]!) altered[at] = 0;
  const decoded = altered.subarray(1, end);
  change(decoded);
  decoded.writeUInt32LE(crc32(decoded.subarray(0, -4)), decoded.length - 4);
  for (let at = 0; at < end; at += altered[at]!) altered[at] = altered.indexOf(0, at + 1) - at;
  return altered;
}

/** The stream, with the payloads of the frames at these places changed. */
export function withAltered(stream: Buffer, ...places: number[]): Buffer {
  const change = (frame: Buffer): Buffer => alter(frame, (decoded) => decoded.write('R', PAYLOAD_AT));
  return Buffer.concat(splitFrames(stream).map((frame, at) => (places.includes(at) ? change(frame) : frame)));
}
