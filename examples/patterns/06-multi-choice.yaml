# Every service whose rule holds is called.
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
  - {id: brigade, type: logger, config: {message: Fire brigade called}}
  - {id: ambulance, type: logger, config: {message: Ambulance called}}
  - {id: police, type: logger, config: {message: Police called}}
