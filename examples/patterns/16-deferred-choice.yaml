# The first signal, "accept" or "decline", picks the branch and withdraws the other.
context: {signed: false}
modules:
  - id: accepted
    type: wait
    config: {signal: accept, fields: {signed: {type: bool, default: true}}}
    next: route
  - {id: declined, type: wait, config: {signal: decline}, next: route}
  - id: route
    type: router
    join: any
    cancel_rest: true
    config: {rules: [{condition: signed, target: hire}, {default: search}]}
  - {id: hire, type: logger, config: {message: Hired}}
  - {id: search, type: logger, config: {message: The search goes on}}
