# The receipt follows whichever payment was chosen.
context: {by_card: true}
modules:
  - id: route
    type: router
    config: {rules: [{condition: by_card, target: card}, {default: transfer}]}
  - {id: card, type: sleep, config: {for: 1s}, next: receipt}
  - {id: transfer, type: sleep, config: {for: 2s}, next: receipt}
  - {id: receipt, type: logger, config: {message: Paid}}
