# "book" pairs with no one split, and waits for each branch that can still come.
context: {abroad: true, visa_needed: true}
modules:
  - id: plan
    type: router
    next: hotel
    config: {rules: [{condition: abroad, target: passport}]}
  - {id: hotel, type: sleep, config: {for: 1s}, next: book}
  - {id: passport, type: sleep, config: {for: 2s}, next: check}
  - id: check
    type: router
    config: {rules: [{condition: visa_needed, target: visa}, {default: note}]}
  - {id: visa, type: sleep, config: {for: 1s}, next: book}
  - {id: note, type: logger, config: {message: No visa is needed}}
  - {id: book, type: logger, config: {message: Booked}}
