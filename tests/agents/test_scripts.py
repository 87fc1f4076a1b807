"""The scripts that pi and opencode 2 load, in Node, with a stand-in for the agent.

The real opencode 1 loads its part in tests/end_to_end.
"""

import json
import shutil
import subprocess

import pytest

from mempalace import Palace
from tests.support.agent_histories import ClaudeCode, Pi
from tests.support.inspecting import said
from tests.support.opencode_history import Opencode2
from tests.support.running import missing

PI = """
const on = {};
script({ on: (name, handler) => (on[name] = handler) });
const sessionManager = {
  getSessionId: () => about.session_id,
  getSessionFile: () => about.transcript_path,
  getEntries: () => [],
};
const ctx = { sessionManager, cwd: about.cwd, hasUI: true, ui: { notify() {} } };
await on.session_start({}, ctx);
const told = await on.before_agent_start({ prompt: "Hello", systemPrompt: "Be brief." }, ctx);
await on.agent_settled({}, ctx);
console.log(JSON.stringify(told.systemPrompt ?? "Be brief."));
"""
OPENCODE_2 = """
const on = {}, sessionID = about.session_id, system = [{ text: "Be brief." }];
let end;
const turn = new Promise((resolve) => (end = resolve));
await script.setup({
  location: { directory: about.cwd },
  session: { hook: (name, handler) => (on[name] = handler), get: async () => ({}) },
  event: { async *subscribe() { yield await turn; } },
});
await on.prompt({ sessionID, messageID: "m", prompt: { text: "Hello" } });
await on.context({ sessionID, system, messages: [{ id: "m", content: [] }] });
end({ type: "session.execution.succeeded", data: { sessionID } });
console.log(JSON.stringify(system.map((part) => part.text).join("\\n\\n")));
"""
both = pytest.mark.parametrize(
    ("writer", "turn"), [(Pi, PI), (Opencode2, OPENCODE_2)], ids=["pi", "opencode"]
)


def system_prompt_after(turn, recording, home, change=str):
    if not shutil.which("node"):
        missing("Node is not on the PATH")
    Palace.setup(None, None, recording.agent).plan_install(None, False, False).apply()
    (home / "ours.mjs").write_text(change((recording.root() / recording.settings).read_text()))
    about = json.dumps(recording.payload("stop"))
    (home / "agent.mjs").write_text(
        f'import script from "./ours.mjs"; const about = {about};{turn}'
    )
    return json.loads(subprocess.check_output(["node", home / "agent.mjs"], timeout=120))


@both
def test_it_adds_the_wake_up_and_saves_the_turn(writer, turn, palace, home):
    ClaudeCode(start=None).exchange("Pick a port.", "We decided to listen on 7000.")
    palace.mine(embed=False)
    recording = writer(start=None).exchange("Hello", "Hi.")
    system = system_prompt_after(turn, recording, home)
    assert system.startswith("Be brief.\n\n") and "listen on 7000" in system
    assert said(palace, recording) == ["Hello", "Hi."]


@both
def test_the_agent_goes_on_if_mempalace_is_gone(writer, turn, home):
    def without_python(script):
        return script.replace(writer.command("stop")[0], "/gone/python")

    assert system_prompt_after(turn, writer(), home, without_python) == "Be brief."
