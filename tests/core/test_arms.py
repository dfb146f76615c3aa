from itertools import permutations

import pytest

from veribayes import InputError
from veribayes.arms import ab_control, find_control, reference_arm, require_control


@pytest.mark.parametrize(
    "labels",
    [
        ["original", "treatment"],
        ["0_placebo", "1_indomethacin"],
        ["Control", "new", "old"],
        ["placebo", "placebo + drug"],
        ["control group", "non-control"],
        ["usual care", "surgery"],
        ["no treatment", "treatment"],
        ["aspirin", "Treatment"],
        ["old_page", "new_page"],
        ["live", "variant 1", "variant 2"],
        [0.0, 1.0, 2.0],
        [False, True],
    ],
)
def test_the_label_names_the_control_in_any_order(labels):
    for order in permutations(labels):
        assert order[require_control(order)] == labels[0]


@pytest.mark.parametrize(
    "labels",
    [["gate_30", "gate_40"], ["v2", "v10"], [1, 2], ["ctrl 1", "ctrl 2"], ["bold", "gold"]],
)
def test_an_open_control_is_asked_for_or_first_by_name(labels):
    for order in permutations(labels):
        assert order[reference_arm(order)] == labels[0]
        with pytest.raises(InputError, match="which is the control"):
            require_control(order)


def test_only_an_ab_test_takes_a_for_its_control():
    assert (find_control("BA"), ab_control("BA")) == (None, 1)


def test_a_named_control_is_found_however_it_is_typed():
    assert [find_control(["1.0", "2.0"], name) for name in (2, "2", 2.0)] == [1, 1, 1]
    assert find_control(["Aa", "aa", "B"], "aa") == 1
    assert find_control(["Aa", "aa", "B"], "b") == 2
    with pytest.raises(InputError, match="no arm 'AA'"):
        find_control(["Aa", "aa", "B"], "AA")
