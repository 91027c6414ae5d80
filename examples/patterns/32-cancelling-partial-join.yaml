# Two of three signatures are enough, and the third is cancelled.
modules:
  - {id: ana, type: sleep, config: {for: 1s}, next: pay}
  - {id: bo, type: sleep, config: {for: 2s}, next: pay}
  - {id: cy, type: sleep, config: {for: 3s}, next: pay}
  - {id: pay, type: logger, config: {message: Paid}, join: 2, cancel_rest: true}
