export default function (pi) {
  let wakeUp;
  async function run(name, ctx, fields) {
    const sessions = ctx.sessionManager;
    const place = { session_id: sessions.getSessionId(), transcript_path: sessions.getSessionFile() };
    const { context, notice } = await hook(name, { ...place, cwd: ctx.cwd, ...fields });
    if (notice && ctx.hasUI) ctx.ui.notify(`mempalace: ${notice}`, "info");
    return context;
  }
  // Under --no-session there is no file to save.
  const save = (name) => async (_, ctx) => {
    if (ctx.sessionManager.getSessionFile()) await run(name, ctx);
  };

  pi.on("session_start", (_, ctx) => {
    wakeUp = undefined;
    const isNew = !ctx.sessionManager.getEntries().some((entry) => entry.type === "message");
    // The session's file does not say that a program started it.
    if (isNew && !ctx.hasUI) pi.appendEntry("mempalace", { headless: true });
  });
  pi.on("session_compact", async (_, ctx) => {
    wakeUp = (await run("session-start", ctx, { source: "compact" })) ?? "";
  });
  pi.on("before_agent_start", async ({ prompt, systemPrompt }, ctx) => {
    wakeUp ??= (await run("session-start", ctx)) ?? "";
    const content = prompt && (await run("prompt", ctx, { prompt }));
    return {
      ...(wakeUp && { systemPrompt: `${systemPrompt}\n\n${wakeUp}` }),
      ...(content && { message: { customType: "mempalace", content, display: false } }),
    };
  });
  pi.on("agent_settled", save("stop"));
  pi.on("session_shutdown", save("session-end"));
}
