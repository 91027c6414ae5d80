# The first rule that holds picks the one approver.
context: {amount: 5000}
modules:
  - id: route
    type: router
    config:
      rules:
        - {condition: amount > 1000, target: director}
        - {condition: amount > 100, target: manager}
        - default: clerk
  - {id: director, type: set, config: {approver: director}}
  - {id: manager, type: set, config: {approver: manager}}
  - {id: clerk, type: set, config: {approver: clerk}}
