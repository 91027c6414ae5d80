# Picking and billing run at the same time.
modules:
  - {id: order, type: logger, config: {message: Ordered}, next: [pick, bill]}
  - {id: pick, type: sleep, config: {for: 2s}}
  - {id: bill, type: sleep, config: {for: 1s}}
