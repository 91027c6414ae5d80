import { useMutation, useQuery } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { useId, useState } from "react";
import { useNavigate } from "react-router";
import { type Schemas, api } from "../api/client";
import { parseJson } from "../api/exact";
import { links } from "../app/links";
import {
  Button,
  Dialog,
  type Draft,
  Failure,
  Field,
  Loaded,
  Tabs,
  TypedFields,
  valuesOf,
} from "../ui";
import "./pipelines.css";
import { useT } from "./strings";

const FORMATS = ["csv", "tsv", "xlsx", "json", "jsonl"] as const;
const DATE_ORDERS = ["dmy", "mdy"] as const;
const ENCODINGS = ["utf-8", "gb18030", "big5", "shift_jis", "cp1252", "utf-16"];

interface Props {
  name: string;
  /** The one in view. No other is run in its place. */
  revision?: number;
  onClose: () => void;
}

/** Starts the latest revision, once or as a batch, and goes to the run. */
export function RunDialog({ name, revision: based_on, onClose }: Props) {
  const t = useT();
  const form = useId();
  const navigate = useNavigate();
  const path = { name };
  const [mode, setMode] = useState<"once" | "batch">("once");
  const [draft, setDraft] = useState<Draft>({});
  const inputs = useQuery({
    queryKey: ["inputs", name],
    queryFn: () => api.get("/api/pipelines/{name}/inputs", { path }),
    gcTime: 0,
  });

  function once(data: FormData) {
    const given = valuesOf(inputs.data?.fields ?? [], draft);
    const input = inputs.data?.open ? objectIn(`${data.get("json")}`) : given;
    if (!input) throw new Error(t.notJson);
    return api.post("/api/pipelines/{name}/runs", {
      path,
      query: { based_on },
      body: { input, text: !inputs.data?.open },
    });
  }

  function batch(data: FormData) {
    const file = data.get("file") as File;
    const format = FORMATS.find((each) => file.name.toLowerCase().endsWith(`.${each}`));
    if (!format) throw new Error(t.badFile);
    const encoding = `${data.get("encoding")}`.trim() || undefined;
    const date_order = DATE_ORDERS.find((each) => each === data.get("date_order"));
    const limit = Number(data.get("limit")) || undefined;
    const query = { format, encoding, date_order, based_on, limit };
    return api.post("/api/pipelines/{name}/batches", { path, query, body: file });
  }

  const start = useMutation({ mutationFn: mode === "once" ? once : batch });
  const footer = (
    <>
      <Button onClick={onClose}>{t.cancel}</Button>
      <Button
        variant="primary"
        type="submit"
        form={form}
        icon={Play}
        busy={start.isPending}
        disabled={!inputs.data}
      >
        {t.start}
      </Button>
    </>
  );
  const tabs = (["once", "batch"] as const).map((id) => ({ id, label: t[id] }));
  return (
    <Dialog title={t.runNamed(name)} onClose={onClose} footer={footer}>
      <Tabs
        label={t.run}
        tabs={tabs}
        value={mode}
        onChange={(id) => {
          setMode(id);
          start.reset();
        }}
      />
      <form
        id={form}
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          const data = new FormData(event.currentTarget);
          start.mutate(data, { onSuccess: ({ run_id }) => navigate(links.run(run_id)) });
        }}
      >
        <Loaded query={inputs}>
          {({ fields, open }) => {
            if (mode === "batch") return <Upload fields={fields} />;
            if (fields.length)
              return <TypedFields fields={fields} draft={draft} onChange={setDraft} />;
            if (!open) return <p className="muted">{t.noInputs}</p>;
            return (
              <Field label={t.anyInput} hint={t.anyInputHint}>
                <textarea name="json" className="mono" placeholder="{}" spellCheck={false} />
              </Field>
            );
          }}
        </Loaded>
      </form>
      <Failure error={start.error} />
    </Dialog>
  );
}

function Upload({ fields }: { fields: Schemas["FormField"][] }) {
  const t = useT();
  const choices = useId();
  const columns = fields.filter((field) => field.required).map((field) => field.name);
  return (
    <>
      <Field label={t.file} hint={t.fileHint(columns.join(", "))}>
        <input
          name="file"
          className="upload"
          type="file"
          required
          accept={FORMATS.map((each) => `.${each}`).join()}
        />
      </Field>
      <Field label={t.encoding} hint={t.encodingHint}>
        <input name="encoding" list={choices} placeholder="utf-8" autoComplete="off" />
      </Field>
      <datalist id={choices}>
        {ENCODINGS.map((each) => (
          <option key={each} value={each} />
        ))}
      </datalist>
      <Field label={t.dateOrder} hint={t.dateOrderHint}>
        <select name="date_order">
          <option value="">{t.dateOrders.none}</option>
          {DATE_ORDERS.map((each) => (
            <option key={each} value={each}>
              {t.dateOrders[each]}
            </option>
          ))}
        </select>
      </Field>
      <Field label={t.limit}>
        <input name="limit" type="number" min={1} placeholder={t.allRows} />
      </Field>
    </>
  );
}

function objectIn(text: string): Record<string, unknown> | undefined {
  try {
    const value = parseJson(text.trim() || "{}");
    return /^\s*($|\{)/.test(text) ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}
