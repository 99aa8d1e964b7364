import pytest

from console.models.nodes import Node
from console.nodes.lost_tasks import lost_tasks


@pytest.mark.slow
def test_only_the_first_start_after_a_loss_is_taken_for_the_replacement(routed):
    mesos = routed.mesos
    routed.agents.append(mesos.add_agent())
    routed.launch()
    routed.sync()
    mesos.make_unreachable(routed.agents[0])
    routed.sync()

    def seen():
        routed.sync()
        [lost] = lost_tasks(Node.objects.get(name="agent-1.mesos.test"))
        return [place.node[:7] for place in lost.restarted_on], lost.replaced, lost.running

    routed.launch(agent=2, framework="other")
    assert seen() == ([], False, 0)
    replacement = routed.launch(agent=1)
    routed.launch(agent=2)
    assert seen() == (["agent-2"], True, 2)
    mesos.end(replacement, "TASK_KILLED")
    assert seen() == ([], True, 1)
