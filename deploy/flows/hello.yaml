name: hello
inputs: {name: str}
modules:
  - {id: greet, type: greet, run_in: worker}
