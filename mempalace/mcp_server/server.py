"""Serves the tools and prompts on stdio. While it runs, the SDK diverts stray output to stderr."""

from __future__ import annotations

import asyncio
import os
import traceback
from contextlib import ExitStack, redirect_stdout, suppress
from sys import stderr
from typing import Any, NoReturn

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from mempalace import __version__, failure_log
from mempalace.core.errors import PalaceError, describe
from mempalace.core.json_lines import Record
from mempalace.core.wording import encodable
from mempalace.mcp_server import (
    drawer_tools,
    history_tools,
    knowledge_tools,
    protocol,
    rule_tools,
)
from mempalace.mcp_server.paging import encode
from mempalace.mcp_server.registry import Effect, Tool
from mempalace.palace import Palace

TOOLS = [
    tool
    for module in (drawer_tools, history_tools, rule_tools, knowledge_tools)
    for tool in module.TOOLS
]


class Handlers:
    """The functions that answer MCP requests for one palace."""

    def __init__(self, path: str | None, read_only: bool) -> None:
        self._path = path
        self._palace: Palace | None = None
        self._tools = {
            tool.name: tool for tool in TOOLS if tool.effect is Effect.READS or not read_only
        }

    async def list_tools(self, _context: object, _params: object) -> types.ListToolsResult:
        """Answer a request for the tools that this server offers."""
        return types.ListToolsResult(
            tools=[_tool_definition(tool) for tool in self._tools.values()]
        )

    async def call_tool(
        self, _context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        """Run a tool in a thread, and return its JSON, or its failure as an error result."""
        try:
            text = encode(
                await asyncio.to_thread(self._run_tool, params.name, params.arguments or {})
            )
        except Exception as error:  # noqa: BLE001
            if not isinstance(error, PalaceError | OSError):
                failure_log.log("mcp", traceback.format_exc())
            message = encodable(failure_log.with_palace_named(describe(error), self._path))[:2000]
            return types.CallToolResult(content=[_text_content(message)], is_error=True)
        return types.CallToolResult(content=[_text_content(text)])

    async def list_prompts(self, _context: object, _params: object) -> types.ListPromptsResult:
        """Answer a request for the prompts that this server offers."""
        prompts = [
            types.Prompt(
                name=name,
                description=description,
                arguments=[types.PromptArgument(name=argument, required=True)] if argument else [],
            )
            for name, description, argument, _ in self._prompts()
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(
        self, _context: object, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        """Return a prompt's text, with its argument filled in."""
        for name, description, argument, template in self._prompts():
            if name == params.name:
                value = (params.arguments or {}).get(argument or "") or "what we are working on"
                message = types.PromptMessage(
                    role="user", content=_text_content(template.format(value))
                )
                return types.GetPromptResult(description=description, messages=[message])
        raise MCPError(types.INVALID_PARAMS, f"There is no prompt {params.name!r}.")

    def _prompts(self) -> list[protocol.Prompt]:
        """List the prompts on offer. A read-only server has only `recall`."""
        can_write = "mempalace_diary_write" in self._tools
        return [prompt for prompt in protocol.PROMPTS if can_write or prompt.name == "recall"]

    def _run_tool(self, name: str, sent: Record) -> Record:
        """Call the tool of this name with the arguments that the model sent."""
        if name not in self._tools:
            raise PalaceError(f"There is no tool {name!r} here; use {', '.join(self._tools)}.")
        tool = self._tools[name]
        result: Record = tool.function(self.palace(), **tool.parse_arguments(sent))
        return result

    def palace(self) -> Palace:
        """Return the palace, reusing it until the config changes.

        Reuse keeps its model and vectors in memory.
        """
        fresh = Palace(self._path)
        if not self._palace or vars(self._palace.config) != vars(fresh.config):
            self._palace = fresh
        return self._palace


def serve(path: str | None, read_only: bool) -> NoReturn:
    """Run the MCP server until stdin closes, and then end the process."""
    handlers = Handlers(path, read_only)
    server: Server[Any] = Server(
        "mempalace",
        version=__version__,
        instructions=protocol.SERVER_INSTRUCTIONS,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
    )

    async def run() -> None:
        """Serve MCP requests on stdin and stdout, sending any stray print to stderr."""
        async with stdio_server() as (reading, writing):
            # Python buffers what is printed, and would flush it after the SDK's diversion ends.
            with redirect_stdout(stderr):
                await server.run(reading, writing, server.create_initialization_options())

    with ExitStack() as stack:
        with suppress(PalaceError):  # each call reports a wrong config
            stack.enter_context(handlers.palace().recall.serve_prompt_hooks())
        asyncio.run(run())
    os._exit(0)  # the interpreter's clean-up crashes if a thread is still loading the model


def _tool_definition(tool: Tool) -> types.Tool:
    """Describe a tool in the form that the MCP SDK lists."""
    effect = {"read_only_hint": tool.effect is Effect.READS}
    if tool.effect is not Effect.READS:
        effect["destructive_hint"] = tool.effect is Effect.DESTROYS
    # The client holds schemas back until the model asks; search must be at hand to be used.
    meta = {"_meta": {"anthropic/alwaysLoad": True}} if tool.name == "mempalace_search" else {}
    fields = {"name": tool.name, "description": tool.description, "inputSchema": tool.schema}
    return types.Tool.model_validate(
        {**fields, "annotations": types.ToolAnnotations.model_validate(effect), **meta}
    )


def _text_content(text: str) -> types.TextContent:
    """Wrap text as an MCP content block."""
    return types.TextContent(type="text", text=text)
