name: secretive
imports: [secret_steps.py]
modules:
  - {id: login, type: login, cache: 1h, next: literal}
  - {id: literal, type: use, config: {token: planted-literal}, next: given}
  - {id: given, type: use, config: {token: "{{ password }}"}, next: returned}
  - {id: returned, type: use_session, next: ask}
  - id: ask
    type: human
    config: {ask: "Code for {{ user }}?", fields: {code: {type: str, default: "{{ session }}"}}}
    next: answered
  - {id: answered, type: use, config: {token: "{{ code }}"}, next: wait}
  - {id: wait, type: wait, config: {signal: go, fields: {pin: str}}, next: signalled}
  - {id: signalled, type: use, config: {token: "{{ pin }}"}}
output:
  - "{{ literal_output }}"
  - "{{ given_output }}"
  - "{{ echoed }}"
  - "{{ answered_output }}"
  - "{{ signalled_output }}"
