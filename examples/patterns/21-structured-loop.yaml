# A while loop. For an until loop, start at "print".
context: {copies: 3, printed: 0}
modules:
  - id: more
    type: router
    config: {rules: [{condition: printed < copies, target: print}, {default: bind}]}
  - {id: print, type: set, config: {printed: "{{ printed + 1 }}"}, next: more}
  - {id: bind, type: logger, config: {message: "{{ printed }} copies bound"}}
