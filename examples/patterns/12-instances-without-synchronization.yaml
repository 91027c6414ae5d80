# No node waits for the letters, so filing goes ahead.
modules:
  - {id: decide, type: logger, config: {message: Decided}, next: [letters, file]}
  - {id: letters, type: sleep, for_each: [2s, 3s], config: {for: "{{ item }}"}}
  - {id: file, type: logger, config: {message: Filed}}
