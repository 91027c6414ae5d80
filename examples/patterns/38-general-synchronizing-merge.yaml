# "close" waits while the loop may still reach it, and no longer.
context: {fixable: true, tries: 0}
modules:
  - {id: report, type: logger, config: {message: Reported}, next: [refund, repair]}
  - {id: refund, type: sleep, config: {for: 500ms}, next: close}
  - {id: repair, type: sleep, config: {for: 1s}, next: count}
  - {id: count, type: set, config: {tries: "{{ tries + 1 }}"}, next: test}
  - id: test
    type: router
    config:
      rules:
        - {condition: tries < 2, target: repair}
        - {condition: fixable, target: deliver}
        - default: scrap
  - {id: deliver, type: sleep, config: {for: 1s}, next: close}
  - {id: scrap, type: sleep, config: {for: 2s}}
  - {id: close, type: logger, config: {message: Closed}}
