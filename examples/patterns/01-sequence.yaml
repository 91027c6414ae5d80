# Packing starts once picking has finished.
modules:
  - {id: pick, type: sleep, config: {for: 1s}, next: pack}
  - {id: pack, type: logger, config: {message: Packed}}
