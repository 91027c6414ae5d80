# Once the key is found, the run succeeds and the locksmith is called off.
modules:
  - {id: search, type: sleep, config: {for: 1s}, next: found}
  - {id: found, type: set, config: {opened_with: key}, end: true}
  - {id: locksmith, type: sleep, config: {for: 3s}, next: drill}
  - {id: drill, type: set, config: {opened_with: drill}}
