# A round goes on after two of three, but the next waits for the third.
context: {rounds: 0}
modules:
  - {id: open, type: set, config: {rounds: "{{ rounds + 1 }}"}, next: [ana, bo, cy]}
  - {id: ana, type: sleep, config: {for: 1s}, next: pay}
  - {id: bo, type: sleep, config: {for: 2s}, next: pay}
  - {id: cy, type: sleep, config: {for: 3s}, next: pay}
  - {id: pay, type: logger, config: {message: Paid}, join: 2, next: again}
  - {id: again, type: router, config: {rules: [{condition: rounds < 2, target: open}]}}
