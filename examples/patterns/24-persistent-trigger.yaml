# A "paid" signal that comes during packing is kept until the wait begins.
modules:
  - {id: pack, type: sleep, config: {for: 2s}, next: paid}
  - {id: paid, type: wait, config: {signal: paid}, next: ship}
  - {id: ship, type: logger, config: {message: Shipped}}
