# The signal "halt" stops the unfinished trials, and nothing is published.
context: {halted: false}
modules:
  - {id: trial, type: sleep, for_each: [1s, 3s, 4s], config: {for: "{{ item }}"}, next: publish}
  - id: halt
    type: wait
    config: {signal: halt, fields: {halted: {type: bool, default: true}}}
    next: publish
  - id: publish
    type: logger
    join: any
    cancel_rest: true
    when: not halted
    config: {message: Published}
