import { useState } from "react";
import { count } from "../i18n/format";
import { Button } from "../ui";
import { useT } from "./strings";

/** The first rows of a card, and a button that shows the rest if there are any. */
export function useFirstFew<Row>(rows: Row[], most: number) {
  const t = useT();
  const [showsAll, setShowsAll] = useState(false);
  if (showsAll || rows.length <= most) return [rows, null] as const;
  const button = (
    <Button variant="ghost" small onClick={() => setShowsAll(true)}>
      {t.showAll(count(rows.length))}
    </Button>
  );
  return [rows.slice(0, most), button] as const;
}
