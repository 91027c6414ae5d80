# A loop with two ways in (write, edit) and two ways out (drop, publish).
context: {drafted: false, patience: 5, edits: 0}
reducers: {trail: append}
modules:
  - id: begin
    type: router
    config: {rules: [{condition: drafted, target: edit}, {default: write}]}
  - {id: write, type: set, config: {trail: [write]}, next: persist}
  - id: persist
    type: router
    config: {rules: [{condition: edits >= patience, target: drop}, {default: edit}]}
  - {id: edit, type: set, config: {trail: [edit], edits: "{{ edits + 1 }}"}, next: judge}
  - id: judge
    type: router
    config: {rules: [{condition: edits >= 2, target: publish}, {default: write}]}
  - {id: drop, type: set, config: {trail: [drop]}}
  - {id: publish, type: set, config: {trail: [publish]}}
output: "{{ trail }}"
