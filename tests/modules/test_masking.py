import pytest

from agentsandbox import Step, mark_secret, mask_secrets


def test_a_module_can_mark_a_secret_of_its_own():
    mark_secret("a-token-from-a-login")
    assert mask_secrets("refused: a-token-from-a-login") == "refused: ***"


@pytest.mark.parametrize("size", [1, 3, 7, 12, 40])
def test_a_secret_that_is_emitted_in_pieces_shows_only_its_start(size):
    mark_secret("tok-1234QWERTYUIOPZXCVBNM")
    text, pieces = "the key is tok-1234QWERTYUIOPZXCVBNM, and tok-9 is not", []
    step = Step(_listener=lambda _, piece: pieces.append(piece))
    for start in range(0, len(text), size):
        step.emit(text[start : start + size])
    shown = "".join(pieces)
    assert len(pieces) == -(-len(text) // size)
    assert shown.startswith("the key is ") and shown.endswith(", and tok-9 is not")
    assert not any(map(str.isupper, shown))
