# The signal "withdraw" stops all work, at any depth, and the run fails.
context: {given_up: false}
modules:
  - id: claim
    modules:
      - {id: assess, type: sleep, config: {for: 2s}}
      - {id: inquiry, modules: [{id: visit, type: sleep, config: {for: 3s}}]}
    next: withdrawn
  - id: withdraw
    type: wait
    config: {signal: withdraw, fields: {given_up: {type: bool, default: true}}}
    next: withdrawn
  - id: withdrawn
    type: fail
    join: any
    cancel_rest: true
    when: given_up
    config: {message: The claim was withdrawn}
