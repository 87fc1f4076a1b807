// What both versions do. A subagent is told nothing: its parent gives it its task.
function memory(folder) {
  const wakeUps = new Map();
  const subagents = new Set();
  const compacted = new Set();
  const about = (session) => ({ session_id: session, cwd: folder });
  const told = async (name, session, fields) =>
    subagents.has(session) ? "" : (await hook(name, { ...about(session), ...fields })).context;
  return {
    created: (session, parent) => parent && subagents.add(session),
    compacted: (session) => compacted.add(session),
    wakeUp(session) {
      const source = compacted.delete(session) ? "compact" : undefined;
      if (source || !wakeUps.has(session)) wakeUps.set(session, told("session-start", session, { source }));
      return wakeUps.get(session);
    },
    recall: (session, prompt) => told("prompt", session, { prompt }),
    save: (session) => hookAtOnce("stop", about(session)),
  };
}

// Version 1.
async function server({ directory }) {
  const palace = memory(directory);
  return {
    async event({ event: { type, properties } }) {
      if (type === "session.created") palace.created(properties.info.id, properties.info.parentID);
      if (type === "session.compacted") palace.compacted(properties.sessionID);
      if (type === "session.idle") palace.save(properties.sessionID);
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const text = sessionID && (await palace.wakeUp(sessionID));
      // Some models take one system message only.
      if (text) system.push([system.pop(), text].filter(Boolean).join("\n\n"));
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!typed.length) return;
      await palace.wakeUp(sessionID);
      const text = await palace.recall(sessionID, typed.map((part) => part.text).join("\n"));
      const id = `${parts.at(-1).id}m`;
      if (text) parts.push({ id, messageID: message.id, sessionID, type: "text", synthetic: true, text });
    },
  };
}

// Version 2, which stores nothing that is added here. Its events may arrive after the next hook.
async function setup(ctx) {
  const palace = memory(ctx.location.directory);
  const recalled = new Map();
  await ctx.session.hook("prompt", async ({ sessionID, messageID, prompt }) => {
    const session = await ctx.session.get({ sessionID }).catch(() => ({}));
    palace.created(sessionID, session.parentID);
    await palace.wakeUp(sessionID);
    const text = await palace.recall(sessionID, prompt.text);
    if (text) recalled.set(messageID, text);
  });
  await ctx.session.hook("context", async ({ sessionID, system, messages }) => {
    const text = await palace.wakeUp(sessionID);
    if (text) system.push({ type: "text", text });
    for (const { id, content } of messages)
      if (recalled.has(id)) content.push({ type: "text", text: recalled.get(id) });
  });
  (async () => {
    for await (const { type, data } of ctx.event.subscribe()) {
      if (type === "session.created") palace.created(data.sessionID, data.parentID);
      if (type === "session.compaction.started") palace.compacted(data.sessionID);
      if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) palace.save(data.sessionID);
    }
  })().catch(() => {});
}

export default { id: "mempalace", server, setup };
