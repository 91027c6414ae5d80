# A support agent that asks a person before it refunds more than 50.
# For OpenAI, set OPENAI_API_KEY and OPENAI_MODEL. For any other server, also OPENAI_BASE_URL.
#
#   agentsandbox run pipeline.yaml --set customer=ana --set message="My desk lamp came broken."
#   agentsandbox inbox
#   agentsandbox answer QUESTION approved=true
name: support_agent
imports: [shop.py]
inputs: {customer: str, message: str}
output: "{{ support_output }}"
modules:
  - id: support
    type: agent
    config:
      system: >
        You answer the customers of a small shop. Look their orders up before you promise anything.
        Refund a broken item in full.
      prompt: "{{ message }}"
      conversation: "{{ customer }}"
      max_turns: 8
      tools:
        # The model neither sees nor chooses the customer, so it cannot reach anyone else's orders.
        - type: list_orders
          config: {customer: "{{ customer }}"}
        - type: refund
          config: {customer: "{{ customer }}"}
          approve: amount > 50
          ask: "{{ customer }} wrote: {{ message }}"
          expires: 2d
