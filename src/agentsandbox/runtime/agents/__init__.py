"""An agent is a nested pipeline, generated from its config and stored with the run.

`entries` and `tools` read its list of tools, `layout` makes the pipeline, and `binding` gives that
pipeline's nodes what no template could.
"""
