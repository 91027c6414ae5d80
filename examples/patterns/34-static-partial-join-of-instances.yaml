# The write is confirmed once two of three replicas have it. The third still gets it.
context:
  replicas: [{name: east, delay: 2s}, {name: west, delay: 3s}, {name: north, delay: 1s}]
modules:
  - id: write
    for_each: replicas
    first: 2
    finish_rest: true
    output: "{{ item.name }}"
    modules:
      - {id: store, type: sleep, config: {for: "{{ item.delay }}"}}
    next: confirm
  - {id: confirm, type: logger, config: {message: Stored}}
output: "{{ write_output }}"
