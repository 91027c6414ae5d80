# The two quickest quotes are kept, and the other is cancelled.
context:
  suppliers: [{name: Ana, delay: 2s}, {name: Bo, delay: 3s}, {name: Cy, delay: 1s}]
modules:
  - id: quotes
    for_each: suppliers
    first: 2
    output: "{{ item.name }}"
    modules:
      - {id: ask, type: sleep, config: {for: "{{ item.delay }}"}}
output: "{{ quotes_output }}"
