"""What selectors match and which are refused is checked against the API server in test_like_kubectl.py."""

import pytest

from rollout_watch.base.errors import InputError
from rollout_watch.base.selector import Selector


def test_spellings_are_equal():
    spellings = ["b in (y, x),a==1,!c", " ! c , a in (1) , b in(x,y,x)", "a=1,a=1,b in (x,y),!c"]
    assert {Selector.parse(text) for text in spellings} == {Selector.parse("!c,a=1,b in (x,y)")}
    assert Selector.parse(spellings[0]).text == "!c,a=1,b in (x,y)"
    assert Selector.parse("a=1") != Selector.parse("a!=1")


def test_an_object_without_labels():
    assert Selector.parse("a!=1,!b").matches(None)
    assert not Selector.parse("a").matches(None)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a=b,c d", "at character 5"), ("a=b&watch", "not a label value"), ("a/b/c", "not a label key")],
)
def test_errors_say_where(text, message):
    with pytest.raises(InputError, match=message):
        Selector.parse(text)
