# Two of three signatures are enough. The third still arrives.
modules:
  - {id: ana, type: sleep, config: {for: 1s}, next: pay}
  - {id: bo, type: sleep, config: {for: 2s}, next: pay}
  - {id: cy, type: sleep, config: {for: 3s}, next: pay}
  - {id: pay, type: logger, config: {message: Paid}, join: 2}
