# Shipping waits for both picking and billing.
modules:
  - {id: pick, type: sleep, config: {for: 2s}, next: ship}
  - {id: bill, type: sleep, config: {for: 1s}, next: ship}
  - {id: ship, type: logger, config: {message: Shipped}}
