name: saved_agent
imports: [shop.py]
context: {account: main}
output: "{{ support_output }}"
modules:
  - id: support
    type: agent
    config:
      model: m
      prompt: Pay up
      conversation: ana
      schema: {paid: int}
      tools:
        - {type: pay, config: {account: "{{ account }}"}, approve: amount > 50}
