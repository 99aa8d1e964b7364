import pytest

from console.kinds.finding_rule import all_rules
from console.kubernetes_wording import OWN_WORDING
from console.reports.event_wording import WORDING
from console.tones import PodStatus, tone_of, word_of
from console.vocabulary import VOCABULARIES, shared_words
from tests.console.web.test_kubernetes_words import MESOS_WORDS

KUBERNETES = VOCABULARIES["kubernetes"]


@pytest.mark.parametrize(
    ("schedulers", "said"),
    [
        (["mesos", "none"], "Tasks of {task} wait for an agent that Mesos lists."),
        (["kubernetes", "none"], "Pods of {task} wait for a kubelet that Kubernetes lists."),
        (["kubernetes", "mesos"], "Tasks and pods of {task} wait for an agent or kubelet that the scheduler lists."),
    ],
)
def test_wording_follows_the_schedulers_and_leaves_fields_alone(schedulers, said):
    assert shared_words(schedulers).say("Tasks of {task} wait for an agent that Mesos lists.") == said


def test_every_rule_and_event_can_be_told_of_kubernetes():
    rules = [rule for rule in all_rules().values() if rule.title_in(KUBERNETES)]
    told = [text for rule in rules for text in (rule.title_in(KUBERNETES), rule.explanation_in(KUBERNETES))]
    phrases = [each for wording in WORDING.values() for each in wording.phrases.values()]
    told += [KUBERNETES.tell(pattern) for each in phrases for pattern in each.values()]
    assert list(filter(MESOS_WORDS.search, told)) == []
    assert {*OWN_WORDING["finding title"], *OWN_WORDING["finding explanation"]} <= all_rules().keys()


def test_a_pods_status_keeps_its_spelling_and_an_unknown_one_is_trouble():
    tones = {"Running": "good", "Init:1/2": "busy", "Completed": "idle", "Init:Error": "bad", "ExitCode:3": "bad"}
    assert {word_of(PodStatus(status)): tone_of(PodStatus(status)) for status in tones} == tones
