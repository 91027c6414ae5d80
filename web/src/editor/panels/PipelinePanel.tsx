import { type Bound, keyIn } from "../forms/bound";
import { Declared } from "../forms/Declared";
import type { Schema } from "../forms/schemas";
import { useT } from "../strings";
import { Keys, Section } from "./Section";

const DATA = ["context", "output", "reducers"];
const TRIGGERS = ["schedule", "webhook"];
const PLACED = ["name", "modules", "description", "inputs", ...DATA, ...TRIGGERS];

export function PipelinePanel(props: Bound & { schema: Schema }) {
  const t = useT();
  const rest = Object.keys(props.schema.properties ?? {}).filter((key) => !PLACED.includes(key));
  return (
    <div className="stack">
      <Keys {...props} keys={["description"]} />
      <Declared label={t.inputs} add={t.addInput} {...keyIn(props, "inputs")} />
      <div>
        <Section title={t.data} {...props} keys={DATA} />
        <Section title={t.triggers} {...props} keys={TRIGGERS} />
        <Section title={t.more(rest.length)} {...props} keys={rest} />
      </div>
    </div>
  );
}
