# A factorial, by a pipeline that nests itself.
inputs: {n: {type: int, default: 4}}
modules:
  - id: smaller
    type: pipeline
    when: n > 1
    input: {n: "{{ n - 1 }}"}
    config: {file: 22-recursion.yaml}
output: "{{ n * (smaller_output or 1) }}"
