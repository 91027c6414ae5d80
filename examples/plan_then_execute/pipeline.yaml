# The model writes a whole pipeline in one turn. It is checked, and then runs with no model in it.
# For OpenAI, set OPENAI_API_KEY and OPENAI_MODEL. For any other server, also OPENAI_BASE_URL.
#
#   agentsandbox run pipeline.yaml --set task="What do 2 nights in Oslo and 3 in Rome cost?"
name: plan_then_execute
imports: [travel.py]
inputs: {task: str}
output: "{{ planner_output }}"
modules:
  - id: planner
    type: agent
    config:
      system: Do the task with one plan. If the plan is refused, mend it. Then state the result.
      prompt: "{{ task }}"
      max_turns: 5
      tools:
        - type: pipeline
          config: {allow: [hotel_price, total]}
