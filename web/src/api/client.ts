/** Calls to the API, typed from its OpenAPI document. `make lint` makes `schema.d.ts` anew. */
import { stored } from "../app/stored";
import { parseJson } from "./exact";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

export const token = stored("token");

/** A refusal; or, with the status 0, no answer at all. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    cause: string,
    /** The API's word for the kind of refusal. A proxy has none. */
    readonly code = "",
    readonly problems: Schemas["Problem"][] = [],
  ) {
    super(cause);
  }

  /** Whether the same request may work later. */
  get isPassing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

export const isRefused = (error: unknown, status: number) =>
  error instanceof ApiError && error.status === status;

type Scalar = string | number | boolean | null | undefined;

export interface Call {
  path?: Record<string, Scalar>;
  query?: Record<string, Scalar | readonly Scalar[]>;
  /** A file goes as it is, and anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

function address(route: string, { path, query }: Call): string {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query ?? {})) {
    for (const value of [values].flat()) if (value != null) search.append(name, String(value));
  }
  const filled = route.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(`${path?.[name]}`));
  // Relative, since the server may be mounted under any prefix.
  return `.${filled}${search.size ? `?${search}` : ""}`;
}

/** The response, if it is a success. A token that is refused signs the page out. */
export async function send(method: string, route: keyof paths, call: Call = {}) {
  const used = token.get();
  const headers = new Headers({ Authorization: `Bearer ${used}`, ...call.headers });
  const isJson = call.body !== undefined && !(call.body instanceof Blob);
  if (isJson) headers.set("Content-Type", "application/json");
  const body = isJson ? JSON.stringify(call.body) : (call.body as Blob | undefined);
  const options = { method, headers, body, signal: call.signal, cache: "no-store" as const };
  const response = await fetch(address(route, call), options).catch((error: Error) => {
    throw call.signal?.aborted ? error : new ApiError(0, error.message);
  });
  if (response.ok) return response;
  if (response.status === 401 && used === token.get()) token.set(null);
  // A proxy's refusal has another shape.
  const fault: Partial<Schemas["Fault"]> = await response.json().catch(() => ({}));
  const cause = fault.cause ?? `HTTP ${response.status}`;
  throw new ApiError(response.status, cause, fault.error, fault.problems);
}

type Method = "get" | "post" | "put" | "delete";
type Routes<M extends Method> = {
  [Route in keyof paths]: paths[Route] extends Record<M, object> ? Route : never;
}[keyof paths];
type JsonOf<Part> = Part extends { content: { "application/json": infer Body } } ? Body : never;
type Answer<Operation> = Operation extends { responses: infer All }
  ? JsonOf<All[keyof All & (200 | 201 | 202)]>
  : never;
type Asking<Operation> = Pick<Call, "headers" | "signal"> &
  (Operation extends { parameters: infer All } ? Omit<All, "header" | "cookie"> : never) & {
    // The generated types take a field with a default to be required.
    body?: Operation extends { requestBody?: infer Body } ? Partial<JsonOf<Body>> | Blob : never;
  };

function caller<M extends Method>(method: M) {
  return async <Route extends Routes<M>>(route: Route, call?: Asking<paths[Route][M]>) => {
    const text = await (await send(method.toUpperCase(), route, call as Call)).text();
    return (text ? parseJson(text) : undefined) as Answer<paths[Route][M]>;
  };
}

/** As in `api.get("/api/runs/{run_id}", { path: { run_id }, query: { partial: true } })`. */
export const api = {
  get: caller("get"),
  post: caller("post"),
  put: caller("put"),
  delete: caller("delete"),
};

/** Saves what a route gives. A plain link could not carry the token. */
export async function download(name: string, route: keyof paths, call: Call) {
  const href = URL.createObjectURL(await (await send("GET", route, call)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
