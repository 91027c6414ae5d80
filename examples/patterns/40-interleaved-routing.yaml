# Three checks run in any order, one at a time.
concurrency: 1
modules:
  - {id: oil, type: logger, config: {message: Oil checked}, next: sign}
  - {id: tyres, type: logger, config: {message: Tyres checked}, next: sign}
  - {id: lights, type: logger, config: {message: Lights checked}, next: sign}
  - {id: sign, type: logger, config: {message: Signed off}}
