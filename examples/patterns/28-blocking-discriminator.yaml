# A round goes on at its first bid, but the next waits for the late one.
context: {rounds: 0}
modules:
  - {id: open, type: set, config: {rounds: "{{ rounds + 1 }}"}, next: [quick, slow]}
  - {id: quick, type: sleep, config: {for: 1s}, next: award}
  - {id: slow, type: sleep, config: {for: 2s}, next: award}
  - {id: award, type: logger, config: {message: Awarded}, join: any, next: again}
  - {id: again, type: router, config: {rules: [{condition: rounds < 2, target: open}]}}
