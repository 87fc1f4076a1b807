"""Reads what a call of any agent's task-list tool did to the list."""

from typing import NamedTuple

from mempalace.conversation.tool_input import argument
from mempalace.core.json_lines import Record, label, objects


class TaskChange(NamedTuple):
    """A change to one of the agent's tasks. An empty subject or status is left as it was."""

    key: str
    subject: str
    status: str


class TaskUpdate(NamedTuple):
    """All that one call did to the agent's task list."""

    replaces_list: bool
    tasks: list[TaskChange]


def task_update(name: str, arguments: object, output: str) -> TaskUpdate:
    """Read what a call of a task-list tool changed, from its input and its output."""
    if not isinstance(arguments, dict):
        return TaskUpdate(replaces_list=False, tasks=[])
    if not name.startswith("Task"):
        listed = objects(arguments.get("todos") or arguments.get("plan"))
        tasks = [_listed_task(item, number) for number, item in enumerate(listed, 1)]
        return TaskUpdate(replaces_list=True, tasks=tasks)
    key = label(str(arguments.get("taskId", "")))
    if not key and output.startswith("Task #"):  # a new task gets its key in the result
        key = label(output[6:40].partition(" ")[0])
    task = TaskChange(key, label(arguments.get("subject")), label(arguments.get("status")))
    return TaskUpdate(replaces_list=False, tasks=[task])


def _listed_task(item: Record, number: int) -> TaskChange:
    """Read the subject and status of one item in a to-do list, keyed by its position."""
    subject = argument(item, "content", "step", "description")
    return TaskChange(str(number), label(subject), label(item.get("status")))
