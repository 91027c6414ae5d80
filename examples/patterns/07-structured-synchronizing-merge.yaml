# The report waits for just the services that were called.
context: {fire: true, injured: true, theft: false}
modules:
  - id: route
    type: router
    config:
      match: all
      rules:
        - {condition: fire, target: brigade}
        - {condition: injured, target: ambulance}
        - {condition: theft, target: police}
  - {id: brigade, type: sleep, config: {for: 1s}, next: report}
  - {id: ambulance, type: sleep, config: {for: 2s}, next: report}
  - {id: police, type: sleep, config: {for: 3s}, next: report}
  - {id: report, type: logger, config: {message: All have arrived}}
