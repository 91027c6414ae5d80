# The reply goes out after the first search. The other finishes unheeded.
modules:
  - {id: cache, type: sleep, config: {for: 1s}, next: reply}
  - {id: archive, type: sleep, config: {for: 3s}, next: reply}
  - {id: reply, type: logger, config: {message: Found}, join: any}
