import { type Maybe, at, unlessEmpty, withKey } from "../text/values";

/** A value of the pipeline, and the way to change it. `undefined` leaves its key out. */
export interface Bound {
  value: Maybe;
  onChange: (value: Maybe) => void;
}

/** The part of a mapping under one key. */
export const keyIn = ({ value, onChange }: Bound, key: string): Bound => ({
  value: at(value, [key]),
  onChange: (inner) => onChange(unlessEmpty(withKey(value, key, inner))),
});
