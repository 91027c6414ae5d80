# Picking comes before packing, billing at any time, and none overlap.
concurrency: 1
modules:
  - {id: pick, type: logger, config: {message: Picked}, next: pack}
  - {id: pack, type: logger, config: {message: Packed}}
  - {id: bill, type: logger, config: {message: Billed}}
