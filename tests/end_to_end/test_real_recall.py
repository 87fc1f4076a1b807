"""Unasked recall reaches the model through the real client."""

import json

import pytest

from tests.support.client import drive
from tests.support.past import DECISION, ERROR, QUESTION, RULE, write_past
from tests.support.running import run, wait_for_background

FRAME = "Quoted from this project's earlier sessions"


def recalled(request):
    """What a request has of unasked recall, which the wake-up is not."""
    parts = json.dumps(request["messages"]).split(FRAME)[1:]
    return [part.partition("</mempalace-memory>")[0] for part in parts]


@pytest.mark.parametrize("flags", [[], ["--no-mcp"]], ids=["server", "no server"])
def test_each_moment_also_after_clear_and_compact(
    client, model, palace, project, new_session, flags
):
    write_past(new_session, str(project))
    run("install", *flags)
    wait_for_background(palace.path)
    task = {"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose"}
    turn = [
        {"tool": "Bash", "input": {"command": f"echo '{ERROR}' && false"}},
        {"tool": "Agent", "input": task | {"run_in_background": False}},
        *("Nothing there.", "Done."),
    ]
    steps = [(QUESTION, turn), ("/clear", []), (QUESTION, turn)]
    steps += [("/compact", ["<summary>Nothing much.</summary>"]), (QUESTION, turn)]
    report = drive(client, project, steps)
    wait_for_background(palace.path)

    requests = report["requests"]
    for first in (0, 4, 9):
        at_prompt, at_failure, in_subagent = map(recalled, requests[first : first + 3])
        assert (len(at_prompt), len(at_failure), len(in_subagent)) == (1, 2, 1)
        assert DECISION in at_prompt[-1]
        assert "retry.py" in at_failure[-1] and "pool.py" in at_failure[-1]
        assert "`pytest` then passed" in at_failure[-1]
        assert RULE in in_subagent[-1]
    assert {event["outcome"] for event in report["hooks"]} == {"success"}
    assert len(palace.search("chargebacks", keyword=True)) == 1
