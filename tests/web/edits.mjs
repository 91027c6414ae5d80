// Applies the editor's edits to texts, with no browser. Each line of JSON gets one in answer.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const vite = createRequire(`${process.cwd()}/`).resolve("vite");
const { createServer } = await import(pathToFileURL(vite));
const options = { middlewareMode: true, ws: false, watch: null };
const optimizeDeps = { noDiscovery: true };
const loader = await createServer({ configFile: false, server: options, optimizeDeps });
const load = (file) => loader.ssrLoadModule(`/src/editor/${file}.ts`);
const { read } = await load("text/reading");
const { rewrite } = await load("text/rewriting");
const { merged } = await load("text/merging");
const { outline } = await load("pipeline/nodes");
const { comparisonOf, conditionOf } = await load("pipeline/conditions");
const edits = await load("pipeline/edits");
await loader.close();

function edited(text, [verb, ...given]) {
  const reading = read(text);
  const node = outline(reading).byId.get(given[0]);
  const change =
    verb === "set" ? edits.set(given[0], given[1] ?? undefined) : edits[verb](node, given[1]);
  return rewrite(reading, change(reading.value))?.text ?? null;
}

const jobs = { edited, merged, comparisonOf, conditionOf };
for await (const line of createInterface({ input: process.stdin })) {
  const [job, ...given] = JSON.parse(line);
  console.log(JSON.stringify(jobs[job](...given) ?? null));
}
