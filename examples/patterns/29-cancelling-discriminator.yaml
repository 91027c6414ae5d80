# The first search to finish wins, and the other is cancelled.
modules:
  - {id: cache, type: sleep, config: {for: 1s}, next: reply}
  - {id: archive, type: sleep, config: {for: 3s}, next: reply}
  - {id: reply, type: logger, config: {message: Found}, join: any, cancel_rest: true}
