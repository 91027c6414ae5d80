# An analyst that writes Python, which runs in the sandbox, with no network and none of your files.
# For OpenAI, set OPENAI_API_KEY and OPENAI_MODEL. For any other server, also OPENAI_BASE_URL.
#
#   agentsandbox run pipeline.yaml --set question="Which region sold the most?"
name: analyst
inputs: {question: str}
budget: {tokens: 50000}
output: "{{ analyst_output }}"
modules:
  - id: sales
    type: read_file
    config: {path: sales.csv}
    next: analyst
  - id: analyst
    type: agent
    config:
      system: Answer from the data. Work every number out with code, and never guess one.
      prompt: "{{ question }}"
      schema: {answer: str, value: float}
      max_turns: 10
      tools:
        - type: python
          description: >
            Run Python. The variable `rows` is a list of dicts, whose keys are month, region and
            euros, and whose values are all text.
          config: {values: {rows: "{{ sales_output }}"}, cpu_seconds: 10}
