# An earlier step works out how many parcels there are.
context: {kilos: 30}
modules:
  - {id: count, type: set, config: {parcels: "{{ kilos // 10 }}"}, next: pack}
  - id: pack
    type: sleep
    for_each: "{{ range(parcels) | list }}"
    config: {for: "{{ item + 1 }}"}
    next: ship
  - {id: ship, type: logger, config: {message: "{{ parcels }} parcels shipped"}}
