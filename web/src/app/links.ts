const part = encodeURIComponent;

/** Where each view is. */
export const links = {
  overview: "/",
  inbox: "/inbox",
  question: (id: string) => `/inbox?question=${part(id)}`,
  runs: "/runs",
  runsOf: (filter: { name?: string; status?: string }) => `/runs?${new URLSearchParams(filter)}`,
  run: (id: string) => `/runs/${part(id)}`,
  step: (id: string, path: string) => `/runs/${part(id)}/steps/${part(path)}`,
  pipelines: "/pipelines",
  pipeline: (name: string) => `/pipelines/${part(name)}`,
};
