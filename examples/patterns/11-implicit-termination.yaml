# There is no last node. The run succeeds when both branches have run out.
modules:
  - {id: order, type: logger, config: {message: Ordered}, next: [thank, ship]}
  - {id: thank, type: logger, config: {message: Thank you}}
  - {id: ship, type: sleep, config: {for: 2s}}
