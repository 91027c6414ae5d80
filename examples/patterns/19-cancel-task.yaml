# The signal "skip" stops the survey, and the rest of the run goes on.
modules:
  - {id: survey, type: sleep, config: {for: 3s}, next: offer}
  - {id: skip, type: wait, config: {signal: skip}, next: offer}
  - {id: offer, type: logger, config: {message: Offer made}, join: any, cancel_rest: true}
  - {id: credit, type: sleep, config: {for: 2s}}
