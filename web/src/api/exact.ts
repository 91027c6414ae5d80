/** JSON in which an integer beyond 2**53, such as an id, keeps all its digits. */

declare global {
  interface JSON {
    rawJSON?(text: string): unknown;
    isRawJSON?(value: unknown): boolean;
  }
}

/** `JSON.stringify` writes such an integer as it was read. */
export const isLongInteger = (value: unknown) => JSON.isRawJSON?.(value) ?? false;

function keepDigits(_: string, value: unknown, context?: { source?: string }) {
  const source = context?.source ?? "";
  return !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? JSON.rawJSON?.(source) : value;
}

/** The list or object that a text holds as JSON, if it does; else the text. */
export function dataIn(text: string): unknown {
  try {
    return /^\s*[[{]/.test(text) ? parseJson(text) : text;
  } catch {
    return text;
  }
}

export function parseJson(text: string): unknown {
  // A reviver makes parsing many times slower.
  return JSON.parse(text, /(^|[\s:,[-])\d{16}/.test(text) ? keepDigits : undefined);
}
