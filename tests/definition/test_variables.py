import pytest

from agentsandbox.definition.variables import (
    plain_variable,
    split_plain_variables,
    variables_in,
    with_any_name,
)


@pytest.mark.parametrize("read", ["env.A", "env['A']", 'env [ "A" ]', "env.get('A')"])
def test_every_spelling_of_a_variable_is_one(read):
    assert plain_variable(tag := "{{ " + read + " }}") == ("env", "A")
    assert split_plain_variables(f"env.B {tag}", "x") == ("env.B x", [("env", "A")])
    assert plain_variable(f"Bearer {tag}") is None


@pytest.mark.parametrize("read", ["secrets.A | upper", "secrets.get('A', 'abcd')", "secrets.A ~ b"])
def test_a_variable_that_is_changed_is_read_but_is_not_plain(read):
    assert variables_in(tag := "{{ " + read + " }}") == [("secrets", "A")]
    assert (plain_variable(tag), split_plain_variables(tag, "x")) == (None, (tag, []))


@pytest.mark.parametrize("read", ["user.env.A", "my_env.A", "env[name]", "env['A' ~ b]", "'env.A'"])
def test_what_only_looks_like_a_named_variable_is_none(read):
    assert variables_in("{{ " + read + " }}") == []


def test_a_computed_name_can_pass_for_a_written_one():
    text = with_any_name("{{ env[a] }} {{ env.get(a ~ b) }} [{{ c }}] {{ env.get(a, d) }}")
    assert split_plain_variables(text, "x")[0] == "x x [{{ c }}] {{ env.get('_', d) }}"
