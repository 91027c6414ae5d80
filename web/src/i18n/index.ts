import { stored } from "../app/stored";

export type Language = "en" | "zh";

const chosen = stored("language");

export const setLanguage: (language: Language) => void = chosen.set;

export function language(): Language {
  return (chosen.get() ?? navigator.language).startsWith("zh") ? "zh" : "en";
}

export function useLanguage(): Language {
  chosen.use();
  return language();
}

/** The browser's own locale if it is of this language, so that dates look as they do elsewhere. */
export function locale(): string {
  return navigator.language.startsWith(language()) ? navigator.language : language();
}

/**
 * A hook that gives one folder's words. A phrase with a gap is a function.
 *
 *     const useT = strings({ left: (n: number) => `${n} left` }, { left: (n) => `还剩 ${n}` });
 *     const t = useT();  // then: t.left(3)
 */
export function strings<Words>(en: Words, zh: NoInfer<Words>): () => Words {
  return () => (useLanguage() === "zh" ? zh : en);
}
