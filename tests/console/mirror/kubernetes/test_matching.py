from hypothesis import given
from hypothesis import strategies as st

from console.models.kubernetes_objects import DisruptionBudget
from providers.kubernetes.ingresses import Endpoint, Endpoints, behind
from providers.kubernetes.policies import pods_kept

WORDS = st.sampled_from("abc")
OPERATORS = st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist"])
SELECTORS = st.none() | st.lists(st.tuples(WORDS, OPERATORS, st.lists(WORDS, max_size=3)), max_size=3)


@given(SELECTORS, st.dictionaries(st.sampled_from(["x/1", "x/2", "y/1"]), st.dictionaries(WORDS, WORDS)))
def test_the_index_of_labels_finds_each_app_that_a_budget_covers_once(selector, apps):
    budget = DisruptionBudget(namespace="x", selector=selector)
    (found,) = DisruptionBudget.apps_covered([budget], apps)
    assert sorted(found) == sorted(name for name, labels in apps.items() if name[0] == "x" and budget.covers(labels))


def test_percentages_round_up_on_either_side():
    limits = [("50%", "", 3), ("", "10%", 1), ("", "34%", 3), ("5", "", 3), ("", "5", 3), ("", "", 3)]
    assert [pods_kept(*each) for each in limits] == [2, 0, 1, 5, 0, 0]


def test_a_pod_that_several_slices_list_is_one_backend():
    def part(address, ready, port="http"):
        return Endpoints({port: 80}, (Endpoint(address, ready, False, "x/pod", "1"),))

    slices = [part("2001:db8::1", True), part("192.0.2.9", False), part("192.0.2.1", True), part("192.0.2.0", True, "")]
    assert [(each.address, port) for each, port in behind("http", slices)] == [("192.0.2.1", 80)]
