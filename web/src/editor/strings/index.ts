import { strings } from "../../i18n";
import { en } from "./en";
import { zh } from "./zh";

export type Words = typeof en;

export const useT = strings(en, zh);
